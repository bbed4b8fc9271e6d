//! A model of a transactional database that sends ahead, reports late, and can fail at any call.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use sprag_core::{
    Batch, CheckpointStore, Claim, Context, Durability, Endpoint, Error, Fence, Opening, Output, Prepared, Refusal,
    Result, Sink, State, Stored, Writer,
};

#[derive(Default)]
pub struct Server {
    pub rows: Vec<i64>,
    pub checkpoints: HashMap<String, (Stored, String)>,
    /// Values that break a constraint.
    pub refuses: Vec<i64>,
    /// Makes one call in so many fail in passing, before or after it takes effect.
    pub flaky: Option<(fastrand::Rng, u32)>,
    /// How many commits may be in flight.
    pub depth: usize,
    /// Refuses every connection, as for a wrong password.
    pub denies: bool,
}

impl Server {
    fn hiccup(&mut self) -> Result<()> {
        match &mut self.flaky {
            Some((random, one_in)) => {
                (random.u32(..*one_in) > 0).then_some(()).ok_or_else(|| Error::passing("connection lost"))
            }
            None => Ok(()),
        }
    }
}

#[derive(Clone, Default)]
pub struct Database(Arc<Mutex<Server>>);

impl Database {
    pub fn server(&self) -> MutexGuard<'_, Server> {
        self.0.lock().unwrap()
    }

    pub fn rows(&self) -> Vec<i64> {
        self.server().rows.clone()
    }

    fn connect(&self, cx: &Context) -> Connection {
        Connection { database: self.clone(), key: format!("{:?}", cx.key), session: cx.shared("model", Mutex::default) }
    }
}

#[derive(Default)]
struct Session {
    open: Vec<i64>,
    in_flight: VecDeque<(Vec<i64>, Fence, Stored)>,
}

struct Connection {
    database: Database,
    key: String,
    session: Arc<Mutex<Session>>,
}

impl Connection {
    fn land(&self, keep: usize) -> Result<usize> {
        let (mut session, mut server) = (self.session.lock().unwrap(), self.database.server());
        while session.in_flight.len() > keep {
            let (rows, expected, next) = session.in_flight.pop_front().unwrap();
            let mut land = || {
                server.hiccup()?;
                if rows.iter().any(|row| server.refuses.contains(row)) {
                    return Err(Error::bad_record("a constraint failed somewhere"));
                }
                let stored = &mut server.checkpoints.get_mut(&self.key).unwrap().0;
                if stored.fence != expected {
                    return Err(Error::superseded());
                }
                *stored = next.clone();
                server.rows.extend(&rows);
                server.hiccup()
            };
            land().inspect_err(|_| session.in_flight.clear())?;
        }
        Ok(session.in_flight.len())
    }
}

impl CheckpointStore for Connection {
    fn peek(&mut self) -> Result<Option<Stored>> {
        let mut server = self.database.server();
        server.hiccup().map(|()| server.checkpoints.get(&self.key).map(|(stored, _)| stored.clone()))
    }

    fn claim(&mut self, claim: Claim<'_>) -> Result<Stored> {
        *self.session.lock().unwrap() = Session::default();
        let mut server = self.database.server();
        server.hiccup()?;
        let (stored, owner) = server.checkpoints.entry(self.key.clone()).or_default();
        if claim.renew && owner != claim.owner {
            return Err(Error::superseded());
        }
        stored.fence.epoch += 1;
        claim.owner.clone_into(owner);
        let claimed = stored.clone();
        server.hiccup().map(|()| claimed)
    }

    fn commit(&mut self, expected: Fence, next: &Stored) -> Result<usize> {
        let mut session = self.session.lock().unwrap();
        let rows = std::mem::take(&mut session.open);
        session.in_flight.push_back((rows, expected, next.clone()));
        drop(session);
        let depth = self.database.server().depth;
        self.land(depth)
    }

    fn settle(&mut self) -> Result<()> {
        self.land(0).map(drop)
    }
}

impl Sink<Vec<i64>> for Connection {
    fn write(&mut self, batch: &Batch<'_, Vec<i64>>, (): ()) -> Result<Vec<Refusal>> {
        let (mut session, mut server) = (self.session.lock().unwrap(), self.database.server());
        let mut refusals = Vec::new();
        for (row, id) in batch.rows.iter().enumerate() {
            if batch.careful && server.refuses.contains(id) {
                refusals.push(Refusal { row, error: Error::bad_record(format!("{id} breaks a constraint")) });
            } else {
                session.open.push(*id);
            }
        }
        server.hiccup().map(|()| refusals)
    }

    fn flush(&mut self) -> Result<State> {
        Ok(State::Null)
    }
}

impl Output<Vec<i64>> for Database {
    type Payload = ();

    fn encode(&self, _: &Batch<'_, Vec<i64>>, _: &mut Vec<Refusal>) -> Result<()> {
        Ok(())
    }

    fn open(&self, cx: &Context, _: Opening<'_>) -> Result<Box<dyn Sink<Vec<i64>>>> {
        Ok(Box::new(self.connect(cx)))
    }
}

impl Writer<Vec<i64>> for Database {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("model")
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        if self.server().denies {
            return Err(Error::fatal("access denied"));
        }
        Ok(Durability::Transactional(Box::new(self.connect(cx))))
    }

    fn prepare(&self, _: &Context, (): &()) -> Result<Prepared<Vec<i64>>> {
        Ok(Prepared::new(self.clone()))
    }
}
