// Joins the parts of the page. The address's fragment holds the chosen key and column.

import { poll } from "./api.js";
import { byId, setText } from "./dom.js";
import { fleetQuery, markChosen, showFleet, watchFleet } from "./fleet.js";
import { showHealth, showOffline } from "./health.js";
import { showNoSensor, showSensor, watchSensor } from "./sensor.js";

const chosen = () => new URLSearchParams(location.hash.slice(1));

/** The latest failure of each route that is failing. */
const troubles = new Map();

function report(route, error) {
  if (error) troubles.set(route, error.status ? `The job answered: ${error.message}.` : "The job does not answer.");
  else troubles.delete(route);
  const [first] = troubles.values();
  setText(byId("trouble"), first ? `${first} Trying again.` : "");
  byId("trouble").hidden = !first;
  document.body.classList.toggle("stale", Boolean(first));
}

function watch(route, query, show, fail = (error) => report(route, error)) {
  const succeed = (answer) => {
    report(route, null);
    show(answer);
  };
  return poll(route, query, succeed, fail);
}

const askHealth = watch("status", () => ({}), showHealth, (error) => {
  report("status", error);
  showOffline();
});

const askFleet = watch("keys", fleetQuery, (fleet) => {
  if (!chosen().has("key") && fleet.keys.length > 0) location.replace(`#${new URLSearchParams({ key: fleet.keys[0].key })}`);
  showFleet(fleet);
  markChosen(chosen().get("key"));
});

const askSensor = watch("portrait", () => chosen().has("key") && chosen(), showSensor, (error) => {
  const isAbsent = error.status === 400 || error.status === 404;
  report("portrait", isAbsent ? null : error);
  if (isAbsent) showNoSensor(error.status === 404 ? `This job has no key ${chosen().get("key")}.` : error.message);
});

watchFleet(askFleet);
watchSensor((value) => location.replace(`#${new URLSearchParams({ key: chosen().get("key"), value })}`));
addEventListener("hashchange", () => {
  markChosen(chosen().get("key"));
  askSensor();
});
for (const ask of [askHealth, askFleet, askSensor]) ask();
