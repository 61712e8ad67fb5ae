//! The planner against a model of git and the gate, with the promises as its oracle.
//!
//! Every history is seeded. `ESCLUSA_HISTORIES` sets how many run.

mod machine;
mod model;

use esclusa::queue::{Blame, FailureKind, Id, Standing, State};
use fastrand::Rng;

use machine::Machine;
use model::{Model, Tree};

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ESCLUSA_HISTORIES").map_or(150, |count| count.parse().unwrap())
}

/// Anything may happen at any moment. The machine checks the promises at each step.
#[test]
fn no_history_breaks_a_promise() {
    let mut seen = std::collections::BTreeMap::<_, usize>::new();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let model = Model::random(&mut rng);
        let mut machine = Machine::new(&model, rng.usize(1..=8), seed);
        for _ in 0..rng.usize(50..400) {
            let open: Vec<Id> = machine.queue.open().map(|proposal| proposal.id).collect();
            let some = |rng: &mut Rng| open.iter().copied().filter(|_| rng.u8(..3) == 0).collect::<Vec<_>>();
            match rng.u8(..100) {
                0..12 => machine.propose(rng.usize(..model.len())),
                12..18 => machine.approve(&some(&mut rng), false, false),
                18 => machine.approve(&some(&mut rng), true, false),
                19..21 => machine.approve(&some(&mut rng), false, true),
                21 => rng.choice(open).into_iter().for_each(|id| machine.withdraw(id)),
                22..24 => machine.crash(),
                24 => machine.queue.head.paused ^= true,
                25 => machine.queue.retry(),
                _ => {
                    machine.step();
                }
            }
        }
        machine.queue.head.paused = false;
        machine.approve(&machine.queue.open().map(|proposal| proposal.id).collect::<Vec<_>>(), false, false);
        while machine.step() {}
        for proposal in &machine.queue.proposals {
            let is_settled =
                proposal.is_finished() || (proposal.state() == State::Held && !model.passes(&machine.stage()));
            assert!(is_settled, "seed {seed}: proposal {} is stranded: {:?}", proposal.id, proposal.standing);
            if let Standing::Bounced { failure, blame: Blame::Clash { .. }, .. } = &proposal.standing {
                machine.check_blame(proposal, failure.kind == FailureKind::Conflict);
            }
            *seen.entry(proposal.state().name()).or_default() += 1;
        }
    }
    println!("{seen:?}");
    for state in ["landed", "bounced", "held", "withdrawn"] {
        assert!(seen.contains_key(state), "no history had a {state} proposal");
    }
}

/// What a person and the agents do, whenever no approved work is left. Guesses may be in full flight.
struct Round {
    arrive: Vec<usize>,
    approve: Vec<usize>,
    withdraw: Vec<usize>,
}

#[test]
fn any_number_of_slots_lands_what_one_at_a_time_would() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let model = Model::random(&mut rng);
        let rounds = random_rounds(&model, &mut rng);
        let expected = one_at_a_time(&model, &rounds);
        for slots in 1..=8 {
            let mut machine = Machine::new(&model, slots, seed);
            for round in &rounds {
                round.arrive.iter().for_each(|change| machine.propose(*change));
                for _ in 0..rng.usize(..60) {
                    machine.step();
                }
                round.withdraw.iter().for_each(|change| machine.withdraw(machine.id_of(*change)));
                machine.approve(
                    &round.approve.iter().map(|change| machine.id_of(*change)).collect::<Vec<_>>(),
                    false,
                    false,
                );
                while machine.has_approved_work() {
                    if rng.u8(..50) == 0 {
                        machine.crash()
                    } else {
                        assert!(machine.step(), "seed {seed}: stuck with {slots} slots")
                    }
                }
            }
            assert_eq!(machine.landed, expected, "seed {seed}, {slots} slots");
        }
    }
}

fn random_rounds(model: &Model, rng: &mut Rng) -> Vec<Round> {
    let (mut arrived, mut undecided, mut rounds) = (0, Vec::new(), Vec::new());
    while arrived < model.len() {
        let arrive: Vec<_> = (arrived..model.len().min(arrived + rng.usize(1..8))).collect();
        arrived += arrive.len();
        undecided.extend(&arrive);
        let mut approve: Vec<usize> = undecided.extract_if(.., |_| rng.u8(..3) > 0).collect();
        // Whether what a stack stands on has bounced yet is a matter of time, so a stack is approved whole.
        approve.extend(
            undecided
                .extract_if(.., |change| approve.iter().any(|top| model.stack(*top).contains(change)))
                .collect::<Vec<_>>(),
        );
        let withdraw = undecided.extract_if(.., |_| rng.u8(..8) == 0).collect();
        rounds.push(Round { arrive, approve, withdraw });
    }
    rounds
}

/// The reference: no guesses, no slots, and none of the product's code.
fn one_at_a_time(model: &Model, rounds: &[Round]) -> Vec<usize> {
    let (mut stage, mut landed) = (Tree::new(), Vec::new());
    let (mut line, mut held) = (Tree::new(), Tree::new());
    for round in rounds {
        line.extend(&round.approve);
        while let Some(change) = line.pop_first() {
            let Ok(merged) = model.merge(&stage, change) else { continue };
            if model.passes(&merged) {
                stage = merged;
                landed.push(change);
                line.append(&mut held);
            } else if !model.passes(&stage) {
                held.insert(change);
            }
        }
    }
    landed
}
