//! Who is there: every known agent, its instances and their free slots.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use tenderbus_proto::limits::MAX_NAME;
use tenderbus_proto::{Heartbeat, Message, Profile, Span, Timestamp};

use super::Address;
use super::circuit::Circuit;
use super::pace::Pace;
use crate::book::Book;
use crate::domain;
use crate::settings::{Mode, Settings};

/// An instance that has missed three heartbeats gets no more work.
const SILENCE: Span = Span::from_millis(3_500);
/// Bounds what a scoreboard can hold.
const MAX_AGENTS: usize = 500;
const MAX_PROFILE_BYTES: usize = 16 << 10;
const MAX_SLOTS: u32 = 1 << 16;
/// An instance's turn lasts for one award in this many slots, so that awards to a pool of large
/// instances share few messages.
const SLOTS_PER_AWARD: u32 = 8;

/// An agent's place in the config; those that only registered come after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AgentId(pub usize);

#[derive(Debug, Default)]
pub(super) struct Roster {
    agents: Vec<Agent>,
    ids: BTreeMap<Arc<str>, AgentId>,
}

/// A pool of instances that share a name.
#[derive(Debug, Default)]
pub(super) struct Agent {
    pub name: Arc<str>,
    pub profile: Profile,
    /// Counts changes of profile, each of which voids the agent's standing bids.
    pub edition: u32,
    pub is_listed: bool,
    pub quality: Option<f64>,
    pub circuit: Circuit,
    pub pace: Pace,
    /// Its provider has asked for no calls before this.
    pub throttled_until: Timestamp,
    /// Rate-limit refusals in a row.
    pub throttles: u32,
    /// Auctions in a row that it has not answered.
    pub missed_auctions: u32,
    /// Moving averages of what its attempts take.
    pub typical_time: Option<Span>,
    pub typical_tokens: Option<u64>,
    pub last_awarded_at: Timestamp,
    instances: BTreeMap<Arc<str>, Instance>,
    /// The instances that can take an award now.
    open: BTreeSet<Arc<str>>,
    /// The instance that took the last one, so that work spreads over them all.
    last_used: Arc<str>,
    /// How many more it takes before the turn passes on.
    turn_left: u32,
}

#[derive(Debug, Default)]
struct Instance {
    slots: u32,
    busy: u32,
    heard_at: Timestamp,
    is_online: bool,
    benched_until: Option<Timestamp>,
}

impl Instance {
    fn is_ready(&self) -> bool {
        self.is_online && self.benched_until.is_none()
    }

    fn free_slots(&self) -> u32 {
        if self.is_ready() {
            self.slots.saturating_sub(self.busy)
        } else {
            0
        }
    }
}

impl Roster {
    pub fn new(settings: &Settings, book: &Book) -> Self {
        let mut roster = Self::default();
        for listed in &settings.agents {
            let id = roster.enrol(&listed.profile);
            if let Some(agent) = id.and_then(|id| roster.get_mut(id)) {
                agent.is_listed = true;
                agent.quality = listed.quality;
            }
        }
        if settings.mode == Mode::Service {
            for profile in book.registered().values() {
                roster.enrol(profile);
            }
        }
        roster
    }

    pub fn id(&self, name: &str) -> Option<AgentId> {
        self.ids.get(name).copied()
    }

    pub fn get(&self, id: AgentId) -> Option<&Agent> {
        self.agents.get(id.0)
    }

    pub fn get_mut(&mut self, id: AgentId) -> Option<&mut Agent> {
        self.agents.get_mut(id.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (AgentId, &Agent)> {
        self.agents
            .iter()
            .enumerate()
            .map(|(index, agent)| (AgentId(index), agent))
    }

    /// Takes in a heartbeat, and says whether the agent is new, changed or back from being down.
    /// One with an unusable profile is ignored.
    pub fn hear(&mut self, heartbeat: &Heartbeat, now: Timestamp) -> Option<(AgentId, bool)> {
        if heartbeat.instance.is_empty() || heartbeat.instance.len() > MAX_NAME {
            return None;
        }
        let profile = normalized(&heartbeat.profile)?;
        let id = self.enrol(&profile)?;
        let agent = self.get_mut(id)?;
        let is_new = agent.profile != profile || !agent.is_online();
        if is_new {
            agent.profile = profile;
            agent.edition += 1;
            agent.missed_auctions = 0;
        }
        agent.change_instance(&heartbeat.instance.as_str().into(), |instance| {
            instance.slots = heartbeat.slots.min(MAX_SLOTS);
            instance.heard_at = now;
            instance.is_online = !(heartbeat.draining || heartbeat.gone);
        });
        Some((id, is_new))
    }

    /// Notes who has gone quiet or served their time, and returns the agents with a free slot.
    pub fn sweep(&mut self, now: Timestamp) -> Vec<AgentId> {
        for agent in &mut self.agents {
            agent.pace.forget_old(now);
            agent.instances.retain(|name, instance| {
                instance.is_online &= now < instance.heard_at + SILENCE;
                instance.benched_until.take_if(|until| *until <= now);
                set_member(&mut agent.open, name, instance.free_slots() > 0);
                instance.is_online || instance.busy > 0
            });
        }
        self.iter()
            .filter(|(_, agent)| !agent.open.is_empty())
            .map(|(id, _)| id)
            .collect()
    }

    /// The agent of that name, which is added if it is new and there is room.
    pub fn enrol(&mut self, profile: &Profile) -> Option<AgentId> {
        if let Some(id) = self.id(&profile.name) {
            return Some(id);
        }
        let id = Some(AgentId(self.agents.len())).filter(|id| id.0 < MAX_AGENTS)?;
        let name: Arc<str> = profile.name.as_str().into();
        self.ids.insert(name.clone(), id);
        self.agents.push(Agent {
            name,
            profile: profile.clone(),
            ..Agent::default()
        });
        Some(id)
    }
}

impl Agent {
    pub fn is_online(&self) -> bool {
        self.instances.values().any(Instance::is_ready)
    }

    /// Whether it can start a call of that many tokens now.
    pub fn has_room(&self, tokens: u64, now: Timestamp) -> bool {
        !self.open.is_empty()
            && now >= self.throttled_until
            && self.circuit.barrier(now).is_none()
            && self.pace.allows(&self.profile, tokens)
    }

    /// Its ready instances, their slots, and how many of those are free.
    pub fn capacity(&self) -> (u32, u32, u32) {
        let ready = self
            .instances
            .values()
            .filter(|instance| instance.is_ready());
        ready.fold((0, 0, 0), |(instances, slots, free), instance| {
            (
                instances + 1,
                slots.saturating_add(instance.slots),
                free.saturating_add(instance.free_slots()),
            )
        })
    }

    /// How many attempts it is working on.
    pub fn busy(&self) -> u32 {
        self.instances.values().map(|instance| instance.busy).sum()
    }

    /// The instance to bid for the pool: the one heard from last, as the likeliest to be alive.
    pub fn spokesman(&self) -> Option<Address> {
        let ready = self
            .instances
            .iter()
            .filter(|(_, instance)| instance.is_ready());
        let (name, _) = ready.max_by_key(|(_, instance)| instance.heard_at)?;
        Some(self.address(name.clone()))
    }

    pub fn address(&self, instance: Arc<str>) -> Address {
        Address {
            agent: self.name.clone(),
            instance,
        }
    }

    /// Takes a slot on the instance whose turn it is, among those that have one free.
    pub fn take_slot(&mut self) -> Option<Address> {
        if self.turn_left == 0 || !self.open.contains(&self.last_used) {
            self.pass_turn()?;
        }
        self.turn_left -= 1;
        let instance = self.last_used.clone();
        self.occupy(&instance);
        Some(self.address(instance))
    }

    fn pass_turn(&mut self) -> Option<()> {
        let after_last = (Bound::Excluded(&*self.last_used), Bound::Unbounded);
        let next = self
            .open
            .range::<str, _>(after_last)
            .next()
            .or(self.open.first())?
            .clone();
        self.turn_left = (self.instances.get(&next)?.slots / SLOTS_PER_AWARD).max(1);
        self.last_used = next;
        Some(())
    }

    pub fn occupy(&mut self, instance: &Arc<str>) {
        self.change_instance(instance, |instance| instance.busy += 1);
    }

    pub fn vacate(&mut self, instance: &Arc<str>) {
        self.change_instance(instance, |instance| {
            instance.busy = instance.busy.saturating_sub(1)
        });
    }

    /// Treats an instance as down until then, whatever its heartbeats say.
    pub fn bench(&mut self, instance: &Arc<str>, until: Timestamp) {
        self.change_instance(instance, |instance| instance.benched_until = Some(until));
    }

    /// Takes an instance at its word that it is full, until its next heartbeat. Another shard has
    /// its other slots, or it is still winding down an attempt that this one has given up.
    pub fn mark_full(&mut self, instance: &Arc<str>) {
        self.change_instance(instance, |instance| instance.slots = instance.busy);
    }

    /// Learns from an attempt that ran to its end.
    pub fn measure(&mut self, took: Span, tokens: u64) {
        let blend = |old: Option<u64>, new: u64| old.map_or(new, |old| old - old / 8 + new / 8);
        let time = blend(self.typical_time.map(Span::micros), took.micros());
        self.typical_time = Some(Span::from_micros(time));
        if tokens > 0 {
            self.typical_tokens = Some(blend(self.typical_tokens, tokens.min(u32::MAX.into())));
        }
    }

    fn change_instance(&mut self, name: &Arc<str>, change: impl FnOnce(&mut Instance)) {
        let instance = self.instances.entry(name.clone()).or_default();
        change(instance);
        set_member(&mut self.open, name, instance.free_slots() > 0);
    }
}

fn set_member(set: &mut BTreeSet<Arc<str>>, name: &Arc<str>, is_member: bool) {
    if !is_member {
        set.remove(name);
    } else if !set.contains(name) {
        set.insert(name.clone());
    }
}

/// The profile with its domains in their one spelling, if it is usable.
fn normalized(profile: &Profile) -> Option<Profile> {
    let is_usable = (1..=MAX_NAME).contains(&profile.name.len())
        && profile.encoded_len() <= MAX_PROFILE_BYTES
        && profile.tariff.is_valid();
    let domains = profile
        .domains
        .iter()
        .map(|listed| domain::normalize_served(listed).ok());
    let domains = domains.collect::<Option<_>>().filter(|_| is_usable)?;
    Some(Profile {
        domains,
        ..profile.clone()
    })
}
