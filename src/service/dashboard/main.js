// Starts the parts of the page, and shows the one page that the view names.

import { startAlerts } from "./alerts.js";
import { byId } from "./dom.js";
import { startFleet } from "./fleet.js";
import { keyName } from "./format.js";
import { job, onStatus, openAlerts, startHealth } from "./health.js";
import { startQueries } from "./queries.js";
import { startSensor } from "./sensor.js";
import { address, onView, view } from "./view.js";
import { startWelcome } from "./welcome.js";

function showTitle() {
  const subject = { keys: view.key === null ? "" : keyName(view.key), alerts: "Alerts", queries: "Queries" }[view.page];
  const count = job && openAlerts() > 0 ? `(${openAlerts()}) ` : "";
  document.title = `${count}${subject ? `${subject} · ` : ""}kernelflow`;
}

onView(Object.keys(view), () => {
  for (const link of byId("pages").children) {
    const { page } = link.dataset;
    link.href = address({ page });
    link.setAttribute("aria-current", page === view.page ? "page" : "false");
    byId(`${page}-page`).hidden = page !== view.page;
  }
  showTitle();
});
onStatus(showTitle);

startHealth();
startWelcome();
startFleet();
startSensor();
startAlerts();
startQueries();
