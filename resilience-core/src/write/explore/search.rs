//! Visits every state that a scenario reaches with so many mishaps, those with the fewest first.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;

use super::moves::{Move, Successor};
use super::rules::Rules;
use super::scenario::Scenario;
use super::state::State;
use super::world::Invariant;

/// A broken invariant, and the shortest way to it among those with the fewest mishaps.
pub(super) struct Violation {
    pub(super) invariant: Invariant,
    scenario: Scenario,
    pub(super) trace: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?} is broken in {:?}", self.invariant, self.scenario)?;
        self.trace.iter().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// Mishaps, and then moves.
type Distance = (u8, u16);

struct Node {
    state: Rc<State>,
    distance: Distance,
    parent: Option<(usize, Move)>,
    /// The states that lead here without a mishap, each with whether that is a step of the gate.
    sources: Vec<(usize, bool)>,
}

struct Search {
    rules: Rules,
    nodes: Vec<Node>,
}

/// Returns the number of states.
pub(super) fn explore(scenario: Scenario, mishaps: u8) -> Result<usize, Violation> {
    let mut search = Search { rules: Rules::new(scenario), nodes: Vec::new() };
    search.visit_all(mishaps)?;
    search.find_spin()?;
    search.find_dead_end()?;
    Ok(search.nodes.len())
}

impl Search {
    fn visit_all(&mut self, mishaps: u8) -> Result<(), Violation> {
        let state = Rc::new(State::new(&self.rules.scenario));
        let mut known = HashMap::from_iter([(Rc::clone(&state), 0)]);
        self.nodes.push(Node { state, distance: (0, 0), parent: None, sources: Vec::new() });
        let mut queue = BTreeMap::from([((0, 0), vec![0])]);
        while let Some((distance, batch)) = queue.pop_first() {
            for from in batch {
                if self.nodes[from].distance != distance {
                    continue;
                }
                let next = self.nodes[from].state.successors(distance.0 < mishaps, &mut self.rules);
                for Successor { step, is_mishap, state } in next {
                    let state = state.map_err(|broken| self.violation(broken, from, Some(step)))?;
                    let state = Rc::new(state);
                    let to = *known.entry(Rc::clone(&state)).or_insert(self.nodes.len());
                    if to == self.nodes.len() {
                        let (distance, sources) = ((u8::MAX, 0), Vec::new());
                        self.nodes.push(Node { state, distance, parent: None, sources });
                    }
                    let node = &mut self.nodes[to];
                    if !is_mishap {
                        node.sources.push((from, step.is_inside_the_gate()));
                    }
                    let distance = (distance.0 + u8::from(is_mishap), distance.1 + 1);
                    if distance < node.distance {
                        (node.distance, node.parent) = (distance, Some((from, step)));
                        queue.entry(distance).or_default().push(to);
                    }
                }
            }
        }
        Ok(())
    }

    /// Strips the states whose steps of the gate all lead out of it. What is left can go in circles.
    fn find_spin(&self) -> Result<(), Violation> {
        let sources = |to: usize| self.nodes[to].sources.iter().filter(|source| source.1);
        let mut exits = vec![0; self.nodes.len()];
        (0..self.nodes.len()).flat_map(sources).for_each(|&(from, _)| exits[from] += 1);
        let mut stripped: Vec<_> = (0..exits.len()).filter(|&node| exits[node] == 0).collect();
        while let Some(node) = stripped.pop() {
            for &(from, _) in sources(node) {
                exits[from] -= 1;
                stripped.extend((exits[from] == 0).then_some(from));
            }
        }
        // Some of those only lead to a circle, so follow one until it comes round.
        let spinning = || (0..exits.len()).filter(|&node| exits[node] > 0);
        let (mut path, mut next) =
            (Vec::new(), spinning().min_by_key(|&it| self.nodes[it].distance));
        while let Some(node) = next.filter(|node| !path.contains(node)) {
            path.push(node);
            next = spinning().find(|&to| sources(to).any(|source| source.0 == node));
        }
        next.map_or(Ok(()), |node| Err(self.violation(Invariant::GateNeverSpins, node, None)))
    }

    fn find_dead_end(&self) -> Result<(), Violation> {
        let mut can_end: Vec<_> =
            self.nodes.iter().map(|node| node.state.is_final(&self.rules)).collect();
        let mut open: Vec<_> = (0..can_end.len()).filter(|&node| can_end[node]).collect();
        while let Some(node) = open.pop() {
            for &(from, _) in &self.nodes[node].sources {
                open.extend((!std::mem::replace(&mut can_end[from], true)).then_some(from));
            }
        }
        let stuck = (0..can_end.len()).filter(|&node| !can_end[node]);
        let nearest = stuck.min_by_key(|&node| self.nodes[node].distance);
        nearest.map_or(Ok(()), |node| Err(self.violation(Invariant::CallersCanEnd, node, None)))
    }

    fn violation(&self, invariant: Invariant, mut at: usize, last: Option<Move>) -> Violation {
        let name = |step| match step {
            Move::By(who, act) => format!("{} {act:?}", ["A", "B"][who]),
            step => format!("{step:?}"),
        };
        let mut trace = Vec::from_iter(last.map(name));
        while let Some((from, step)) = self.nodes[at].parent {
            let state = &self.nodes[at].state;
            let next = match step {
                Move::By(who, _) => format!("next {:?}", state.callers[who].stage),
                _ => String::new(),
            };
            trace.push(format!("{:<28}{next:<32}{}", name(step), state.describe(&self.rules)));
            at = from;
        }
        trace.reverse();
        Violation { invariant, scenario: self.rules.scenario, trace }
    }
}
