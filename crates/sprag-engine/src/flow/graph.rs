//! A job's flow as a Mermaid diagram.

use std::collections::HashMap;

use super::{Action, Element, Kind, walk};
use crate::Job;

impl Job {
    /// The flow as a Mermaid flowchart, or the fault in its shape. No component is built for it.
    pub fn graph(&self) -> sprag_core::Result<String> {
        super::check(&self.elements, &self.on_failure)?;
        let all = walk(&self.elements).into_iter().chain(walk(&self.on_failure));
        let mut graph = Graph {
            ids: all.enumerate().map(|(id, element)| (element.name.as_str(), id)).collect(),
            lines: Vec::new(),
        };
        graph.lines.push(format!("  start([{}])", label(&self.name)));
        graph.flow(&self.elements, true, 1);
        graph.lines.extend(self.elements.first().map(|first| format!("  start --> {}", graph.id(&first.name))));
        if let Some(first) = self.on_failure.first() {
            graph.flow(&self.on_failure, true, 1);
            graph.lines.push(format!("  start -. \"on failure\" .-> {}", graph.id(&first.name)));
        }
        Ok(format!("flowchart TD\n{}\n", graph.lines.join("\n")))
    }
}

struct Graph<'a> {
    ids: HashMap<&'a str, usize>,
    lines: Vec<String>,
}

/// Names stay text: whatever Mermaid or HTML could read as syntax becomes an entity.
fn label(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() || "\"#<>&`|".contains(c) { format!("#{};", c as u32) } else { c.to_string() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

impl Graph<'_> {
    fn id(&self, name: &str) -> String {
        self.ids.get(name).map_or_else(|| "unknown".to_owned(), |id| format!("n{id}"))
    }

    fn flow(&mut self, siblings: &[Element], in_sequence: bool, depth: usize) {
        let indent = "  ".repeat(depth);
        for element in siblings {
            let note = match &element.kind {
                Kind::Split(_) => " (parallel)",
                Kind::Step(step) if step.partitioner.is_some() => " (partitioned)",
                _ => "",
            };
            let when = element.when.as_ref().map(|(text, _)| format!(", when {text}")).unwrap_or_default();
            let (id, text) = (self.id(&element.name), label(&format!("{}{note}{when}", element.name)));
            match &element.kind {
                Kind::Step(_) => self.lines.push(format!("{indent}{id}[{text}]")),
                Kind::Decision(_) => self.lines.push(format!("{indent}{id}{{{text}}}")),
                Kind::Flow(children) | Kind::Split(children) => {
                    self.lines.push(format!("{indent}subgraph {id} [{text}]"));
                    self.flow(children, matches!(element.kind, Kind::Flow(_)), depth + 1);
                    self.lines.push(format!("{indent}end"));
                }
            }
        }
        for (index, element) in siblings.iter().enumerate() {
            let from = self.id(&element.name);
            for (number, transition) in element.transitions.iter().enumerate() {
                let ending = |word: &str, exit_status: &Option<String>| {
                    let text =
                        exit_status.as_ref().map_or_else(|| word.to_owned(), |status| format!("{word}: {status}"));
                    format!("{from}_{number}([{}])", label(&text))
                };
                let to = match &transition.action {
                    Action::Next(name) => self.id(name),
                    Action::End { exit_status } => ending("end", exit_status),
                    Action::Fail { exit_status } => ending("fail", exit_status),
                    Action::Stop { exit_status, .. } => ending("stop", exit_status),
                };
                self.lines.push(format!("{indent}{from} -->|{}| {to}", label(&transition.pattern)));
                if let Action::Stop { restart: Some(name), .. } = &transition.action {
                    self.lines.push(format!("{indent}{from}_{number} -. \"restart\" .-> {}", self.id(name)));
                }
            }
            if let Some(next) =
                Element::default_next(siblings, index).filter(|_| in_sequence && element.may_take_default())
            {
                self.lines.push(format!("{indent}{from} --> {}", self.id(&siblings[next].name)));
            }
        }
    }
}
