//! Which table reads which, and an order in which every operator follows the one that it reads.

use super::document::Document;
use super::mistake::Mistake;
use super::table::{Section, TomlTable};

pub(super) struct Links<'a> {
    /// The sources sorted by name, so that a checkpoint does not depend on their order in the file.
    pub(super) sources: Vec<&'a TomlTable>,
    /// The operators in topological order.
    pub(super) operators: Vec<&'a TomlTable>,
    /// For each table of the document, the one that it reads, if that is known.
    origins: Vec<Option<&'a TomlTable>>,
}

impl<'a> Links<'a> {
    pub(super) fn new(document: &'a Document, found: &mut Vec<Mistake>) -> Self {
        let mut origins = vec![None; document.tables.len()];
        for table in &document.tables {
            let readable: &[_] = match table.section {
                Section::Operator => &[Section::Source, Section::Operator],
                Section::Sink => &[Section::Operator],
                _ => continue,
            };
            match document.origin(table, readable) {
                Ok(origin) => origins[table.index] = Some(origin),
                Err(mistake) => found.push(mistake),
            }
        }
        let mut sources: Vec<_> = document.section(Section::Source).collect();
        sources.sort_by_key(|source| &source.name);
        let mut links = Self { sources, operators: Vec::new(), origins };
        for operator in document.section(Section::Operator) {
            if links.sources.iter().any(|source| source.name == operator.name) {
                found.push(operator.fault("a source has the same name"));
            }
            links.add_operator(operator, found);
        }
        if links.operators.is_empty() {
            found.push(document.job().mistake("operator", "a pipeline needs an [operator.name]"));
        } else if links.all_known(document) {
            for source in &links.sources {
                if links.readers(source).next().is_none() {
                    found.push(source.fault("no operator reads it"));
                }
            }
        }
        links
    }

    /// Adds an operator after those that it depends on. A cycle is reported, and its last link is cut.
    fn add_operator(&mut self, operator: &'a TomlTable, found: &mut Vec<Mistake>) {
        // The chain of operators, from this one upstream, that have not been added yet.
        let mut path: Vec<&TomlTable> = Vec::new();
        let mut next = Some(operator);
        while let Some(table) = next {
            let is_added = self.operators.iter().any(|other| other.index == table.index);
            if table.section != Section::Operator || is_added {
                break;
            }
            if let Some(start) = path.iter().position(|other| other.index == table.index) {
                let mut names: Vec<_> = path[start..].iter().map(|table| table.name.as_str()).collect();
                names.push(&table.name);
                let cycle = names.join(" reads ");
                let last = path[path.len() - 1];
                found.push(last.mistake("from", format!("operators cannot read in a circle: {cycle}")));
                self.origins[last.index] = None;
                break;
            }
            path.push(table);
            next = self.origin(table);
        }
        self.operators.extend(path.into_iter().rev());
    }

    pub(super) fn origin(&self, table: &TomlTable) -> Option<&'a TomlTable> {
        self.origins[table.index]
    }

    /// Whether the origin of every operator and sink is known.
    pub(super) fn all_known(&self, document: &Document) -> bool {
        let mut readers = document.section(Section::Operator).chain(document.section(Section::Sink));
        readers.all(|table| self.origin(table).is_some())
    }

    pub(super) fn reads(&self, reader: &TomlTable, origin: &TomlTable) -> bool {
        self.origin(reader).is_some_and(|table| table.index == origin.index)
    }

    /// The operators that read a source or an operator directly.
    pub(super) fn readers(&self, origin: &TomlTable) -> impl Iterator<Item = &'a TomlTable> {
        self.operators.iter().copied().filter(|operator| self.reads(operator, origin))
    }
}
