//! Components of the tests' own, which write what they hear to a log.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag::column::Scalar;
use sprag::*;
use sprag_testkit::Harness;

#[derive(Default)]
pub struct Shared {
    log: Mutex<Vec<String>>,
    running: AtomicU32,
    pub most_running: AtomicU32,
}

pub struct Own {
    pub harness: Harness,
    pub shared: Arc<Shared>,
    registry: Arc<Registry>,
}

/// It plays every role under the name `Probe`.
struct Probe {
    settings: BTreeMap<String, String>,
    shared: Arc<Shared>,
    calls: AtomicU32,
}

#[derive(Deserialize, JsonSchema)]
struct Typed {
    flag: bool,
    count: i32,
    share: f64,
    absent: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    value: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    line: i64,
    amount: i64,
}

impl Own {
    pub fn new() -> Self {
        let (mut registry, shared) = (registry(), Arc::<Shared>::default());
        macro_rules! probes {
            ($($role:ident)*) => {$(
                let own = Arc::clone(&shared);
                registry.$role.add("Probe", move |settings| Ok(Box::new(Probe::new(settings, &own))));
            )*};
        }
        probes!(tasks deciders partitioners checkpoint_policies listeners partition_listeners);
        let own = Arc::clone(&shared);
        registry.item_listeners.add("items", move |settings| Ok(Box::new(Probe::new(settings, &own))));
        let own = Arc::clone(&shared);
        registry.transforms.add("Probe", move |settings| Ok(Box::new(Processing::new(Probe::new(settings, &own)))));
        let own = Arc::clone(&shared);
        registry.tasks.add("typed", move |Typed { flag, count, share, absent }| {
            let say = format!("{flag} {count} {share} {absent:?}");
            Ok(Box::new(Probe::new([("say".to_owned(), say)].into(), &own)))
        });
        register_line_mapper(&mut registry, "amounts", |line: &str, number: u64| {
            Ok(Entry { line: number.cast_signed(), amount: line.parse().or_bad_record()? })
        });
        Self { harness: Harness::new(), shared, registry: Arc::new(registry) }
    }

    pub fn load(&self, xml: &str, params: &[(&str, &str)]) -> Result<Job> {
        let params: Vec<_> = params.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        jobfile::load(&self.harness.file("job.xml", xml), &params, &self.registry)
    }

    #[track_caller]
    pub fn run(&self, body: &str, params: &[(&str, &str)]) -> Report {
        self.harness.run(&self.load(&crate::job(body), params).unwrap())
    }

    /// Runs a job that must complete, and gives the log.
    #[track_caller]
    pub fn complete(&self, body: &str, params: &[(&str, &str)]) -> Vec<String> {
        self.run(body, params).into_result().unwrap();
        self.log()
    }

    /// What was logged since the last call.
    pub fn log(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.log.lock().unwrap())
    }
}

impl Probe {
    fn new(settings: BTreeMap<String, String>, shared: &Arc<Shared>) -> Self {
        Self { settings, shared: Arc::clone(shared), calls: AtomicU32::new(0) }
    }

    fn get(&self, name: &str) -> &str {
        self.settings.get(name).map_or("", String::as_str)
    }

    fn call(&self) -> u32 {
        self.calls.fetch_add(1, Ordering::SeqCst) + 1
    }

    fn say(&self, what: impl std::fmt::Display) -> Result<()> {
        self.shared.log.lock().unwrap().push(format!("{}{what}", self.get("say")));
        Ok(())
    }
}

impl Task for Probe {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("probe")
    }

    fn run(&self, cx: &Context, _: &mut dyn Progress) -> Result<Option<String>> {
        let Shared { running, most_running, .. } = &*self.shared;
        most_running.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        if let Ok(company) = self.get("await").parse() {
            let start = Instant::now();
            while most_running.load(Ordering::SeqCst) < company && start.elapsed() < Duration::from_secs(20) {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_millis(30));
        }
        running.fetch_sub(1, Ordering::SeqCst);
        match self.get("show") {
            "" => self.say(""),
            _ => self.say(format_args!("{:?} {:?} {:?}", self.settings.keys(), cx.job.properties, cx.step.properties)),
        }?;
        if self.get("fail") == "true" { Err(Error::fatal("as asked")) } else { Ok(self.settings.get("exit").cloned()) }
    }
}

impl Processor for Probe {
    type In = Item;
    type Out = Item;

    /// Fails `times` times on the value `on`, with an error of the class `class`.
    fn process(&self, _: &Context, item: &Item) -> Result<Option<Item>> {
        self.say(&item.value)?;
        std::thread::sleep(Duration::from_millis(self.get("sleep").parse().unwrap_or(0)));
        if item.value == self.get("on") && self.call() <= self.get("times").parse().unwrap_or(u32::MAX) {
            let error = if self.get("class").is_empty() { Error::passing("busy") } else { Error::bad_record("no") };
            return Err(error.with_class(self.get("class")));
        }
        Ok(Some(Item { value: item.value.clone() }))
    }
}

impl Decider for Probe {
    fn decide(&self, _: &Context, steps: &[StepExecution]) -> Result<String> {
        Ok(format!("{}{}", self.get("say"), steps.len()))
    }
}

impl Partitioner for Probe {
    fn example(&self, _: &Context) -> Result<Params> {
        Ok(Params::new())
    }

    fn plan(&self, _: &Context) -> Result<Vec<Params>> {
        Ok(self.get("parts").split(',').map(|part| [("part".to_owned(), Scalar::text(part))].into()).collect())
    }
}

impl CheckpointPolicy for Probe {
    fn is_ready(&self, _: &Context) -> Result<bool> {
        Ok(self.call().is_multiple_of(self.get("every").parse().or_fatal()?))
    }
}

impl Listener for Probe {
    fn before(&self, _: &Context) -> Result<()> {
        self.say(format_args!(" before {}", self.call()))
    }

    fn after(&self, _: &Context) -> Result<()> {
        self.say(format_args!(" after {}", self.call()))
    }
}

impl ItemListener for Probe {
    fn after(&self, _: &Context, stage: Stage, rows: Option<&dyn Any>) -> Result<()> {
        let batch = rows.and_then(|rows| rows.downcast_ref::<RecordBatch>());
        batch.map_or(Ok(()), |batch| self.say(format_args!("{stage:?} {}", batch.schema().field(0).name())))
    }
}

impl PartitionListener for Probe {
    fn begin(&self, _: &Context) -> Result<()> {
        self.say(" begin")
    }

    fn collect(&self, _: &Context) -> Result<Option<State>> {
        Ok(Some(self.get("say").into()))
    }

    fn collected(&self, _: &Context, data: &State) -> Result<()> {
        self.say(format_args!(" got {data}"))
    }

    fn after_completion(&self, _: &Context, completed: bool) -> Result<()> {
        self.say(format_args!(" completed {completed}"))
    }
}
