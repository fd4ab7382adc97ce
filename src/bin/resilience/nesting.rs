//! Puts the steps of each sub-agent under the step that gave it its task.

use std::collections::{HashMap, HashSet};

use resilience::journal::StepKind;

use crate::text::Millis;
use crate::timeline::Row;

/// Takes rows in the order in which they began, and gives each task one row that its steps follow.
pub(crate) fn nest(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let is_task = |row: &&Row<'_>| row.kind == StepKind::SubAgent;
    let tasks: HashSet<_> = rows.iter().filter(is_task).map(|row| row.step).collect();
    let (mut below, mut places) = (HashMap::<_, Vec<Row<'_>>>::new(), HashMap::new());
    for row in rows {
        let parent = row.parent.filter(|parent| tasks.contains(parent) && *parent < row.step);
        let siblings = below.entry(parent).or_default();
        if row.kind == StepKind::SubAgent {
            // A task has one record for its start, and one for its end.
            let place = *places.entry((parent, row.step)).or_insert(siblings.len());
            if let Some(first) = siblings.get_mut(place) {
                let duration = Millis(row.started.after(row.duration.0).since(first.started));
                *first = Row { started: first.started, duration, ..row };
                continue;
            }
        }
        siblings.push(row);
    }

    let mut nested = Vec::new();
    let mut open = vec![below.remove(&None).unwrap_or_default().into_iter()];
    while let Some(siblings) = open.last_mut() {
        let Some(row) = siblings.next() else {
            open.pop();
            continue;
        };
        let depth = open.len() - 1;
        open.extend(below.remove(&Some(row.step)).map(Vec::into_iter));
        nested.push(Row { depth, ..row });
    }
    nested
}
