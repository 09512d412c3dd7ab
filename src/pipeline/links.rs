//! Which table reads which, and an order in which every operator follows the one that it reads.

use super::document::Document;
use super::mistake::Mistake;
use super::table::{Section, Table};

pub(super) struct Links<'a> {
    /// By name, so that a checkpoint does not depend on their places in the file.
    pub(super) sources: Vec<&'a Table>,
    pub(super) operators: Vec<&'a Table>,
    /// For each table of the document, the one that it reads, if that is known.
    origins: Vec<Option<&'a Table>>,
}

impl<'a> Links<'a> {
    pub(super) fn new(document: &'a Document, found: &mut Vec<Mistake>) -> Self {
        let origin = |table: &Table| {
            let sections: &[_] = match table.section {
                Section::Operator => &[Section::Source, Section::Operator],
                Section::Sink => &[Section::Operator],
                _ => return None,
            };
            document.origin(table, sections).map_err(|mistake| found.push(mistake)).ok()
        };
        let origins = document.tables.iter().map(origin).collect();
        let mut sources = Vec::from_iter(document.section(Section::Source));
        sources.sort_by_key(|source| &source.name);
        let mut links = Self { sources, operators: Vec::new(), origins };
        for operator in document.section(Section::Operator) {
            if links.sources.iter().any(|source| source.name == operator.name) {
                found.push(operator.fault("a source has the same name"));
            }
            links.place(operator, found);
        }
        if links.operators.is_empty() {
            found.push(document.job().mistake("operator", "a pipeline needs an [operator.name]"));
        } else if links.all_known(document) {
            let unread = links.sources.iter().filter(|source| links.readers(source).next().is_none());
            found.extend(unread.map(|source| source.fault("no operator reads it")));
        }
        links
    }

    /// Adds an operator after those that it depends on. A circle is cut.
    fn place(&mut self, operator: &'a Table, found: &mut Vec<Mistake>) {
        let is_in = |tables: &[&Table], table: &Table| tables.iter().any(|other| other.index == table.index);
        let (mut path, mut next) = (Vec::<&Table>::new(), Some(operator));
        while let Some(table) =
            next.filter(|table| table.section == Section::Operator && !is_in(&self.operators, table))
        {
            if is_in(&path, table) {
                let circle = path.iter().skip_while(|other| other.index != table.index).chain([&table]);
                let circle = Vec::from_iter(circle.map(|table| table.name.as_str())).join(" reads ");
                let last = path[path.len() - 1];
                found.push(last.mistake("from", format!("operators cannot read in a circle: {circle}")));
                self.origins[last.index] = None;
                break;
            }
            path.push(table);
            next = self.origin(table);
        }
        self.operators.extend(path.into_iter().rev());
    }

    pub(super) fn origin(&self, table: &Table) -> Option<&'a Table> {
        self.origins[table.index]
    }

    /// Whether every table that reads another names it rightly.
    pub(super) fn all_known(&self, document: &Document) -> bool {
        let mut readers = document.section(Section::Operator).chain(document.section(Section::Sink));
        readers.all(|table| self.origin(table).is_some())
    }

    pub(super) fn reads(&self, reader: &Table, origin: &Table) -> bool {
        self.origin(reader).is_some_and(|table| table.index == origin.index)
    }

    /// The operators that read a source or an operator directly.
    pub(super) fn readers(&self, origin: &Table) -> impl Iterator<Item = &'a Table> {
        self.operators.iter().copied().filter(|operator| self.reads(operator, origin))
    }
}
