use serde_json::json;
use sprag_core::arrow::array::StringArray;
use sprag_core::settings::{Code, Node};
use sprag_core::{Chunk, Counts, Numbered, Place, RecordBatch, Registry, Result, Rows, Transform, document};
use sprag_expr::{Check, Filter, Select, Set};

use crate::{apply, batch, context};

fn configured(settings: serde_json::Value) -> Result<Box<dyn Transform>> {
    let mut registry = Registry::default();
    sprag_expr::register(&mut registry);
    registry.transforms.build(&Node::from(settings))
}

fn lines(chunk: &Chunk<RecordBatch>) -> String {
    String::from_utf8(chunk.rows().show().unwrap()).unwrap().replace('"', "").trim_end().to_owned()
}

fn rejects(chunk: &Chunk<RecordBatch>) -> Vec<String> {
    chunk.rejects().map(|reject| format!("{}: {}", reject.error.place(), reject.error.cause())).collect()
}

#[test]
fn filter_counts_dropped_and_failed_rows_apart() {
    let input = batch(&["n int"], &["9", "0", "NULL", "1", "8", "0", "2"]);
    let chunk = apply(&configured(json!({"filter": "6 / n > 1"})).unwrap(), &input).unwrap();
    assert_eq!(lines(&chunk), "{n:1}\n{n:2}");
    assert_eq!(chunk.account(7).unwrap(), Counts { read: 7, written: 2, filtered: 3, rejected: 2 });
    assert_eq!(rejects(&chunk), [1, 5].map(|key| format!("key {key}: `6 / n > 1`: division by zero")));
}

#[test]
fn a_failed_row_takes_its_whole_record_along() {
    let input = batch(&["n int"], &["9", "1", "0", "2"]);
    let bound = Filter::new("6 / n > 1").bind(&context(), &input.schema()).unwrap();
    let chunk = (bound.apply)(Chunk::grouped(input, vec![0, 1, 1, 2], Vec::new(), Numbered(0))).unwrap();
    assert_eq!(lines(&chunk), "{n:2}");
    assert_eq!(chunk.account(3).unwrap(), Counts { read: 3, written: 1, filtered: 1, rejected: 1 });
}

#[test]
fn set_works_in_order_and_in_place() {
    let set = configured(json!({"set": {"z": "a + 1", "A": "z * 1.5", "c": "a || b", "none": null}})).unwrap();
    let chunk = apply(&set, &batch(&["a int", "b text"], &["1|x"])).unwrap();
    assert_eq!(lines(&chunk), "{a:3.0,b:x,z:2,c:3.0x,none:null}");
}

#[test]
fn a_row_is_rejected_once_for_its_first_failure() {
    let set = Set::new([("x", "t::int"), ("y", "1 / coalesce(x, 0)")]);
    let chunk = apply(&set, &batch(&["t text"], &["0", "a", "1"])).unwrap();
    assert_eq!(lines(&chunk), "{t:1,x:1,y:1}");
    let wanted = ["key 0: `1 / coalesce(x, 0)`: division by zero", "key 1: `t::int`: \"a\" is no number of type int"];
    assert_eq!(rejects(&chunk), wanted);
}

#[test]
fn select_takes_a_list_or_a_map() {
    let input = batch(&["id int", "First name text"], &["1|Ann"]);
    let selected = |items| configured(json!({"select": items})).and_then(|select| apply(&select, &input));
    assert_eq!(
        lines(&selected(json!(["first name", "ID", "id + 1 AS \"Next\""])).unwrap()),
        "{First name:Ann,id:1,Next:2}"
    );
    assert_eq!(lines(&selected(json!({"id": "\"First name\"", "old": "id"})).unwrap()), "{id:Ann,old:1}");
    assert_eq!(lines(&selected(json!(["0 AS n", "*"])).unwrap()), "{n:0,id:1,First name:Ann}");
    for (items, wanted) in [(json!(["id + 1"]), "no name"), (json!(["id", "ID"]), "twice"), (json!([]), "empty")] {
        assert!(selected(items).err().unwrap().cause().contains(wanted));
    }
}

#[test]
fn check_rejects_false_and_passes_null() {
    let input = batch(&["n int"], &["1", "NULL", "-1", "20", "-20"]);
    let settings = json!({"check": ["n > 0", {"condition": "abs(n) < 10", "message": "too much"}]});
    let built = Check::new("n > 0").and("abs(n) < 10").message("too much");
    for chunk in [apply(&configured(settings).unwrap(), &input).unwrap(), apply(&built, &input).unwrap()] {
        assert_eq!(lines(&chunk), "{n:1}\n{n:null}");
        let wanted = [
            "key 2: the check `n > 0` failed",
            "key 3: the check `abs(n) < 10` failed: too much",
            "key 4: the check `n > 0` failed",
        ];
        assert_eq!(rejects(&chunk), wanted);
    }
    assert_eq!(apply(&configured(json!({"check": "n > 0"})).unwrap(), &input).unwrap().reject_count(), 2);
}

#[test]
fn a_bad_job_names_its_line() {
    let code = Code { text: "nope > 1".into(), place: Place::line("job.yaml", 12) };
    let error = apply(&Filter::new(code), &batch(&["n int"], &["1"])).err().unwrap();
    assert!(error.to_string().starts_with("job.yaml, line 12: `nope > 1`: unknown column"), "{error}");
}

#[test]
fn documents_need_columns() {
    let input = document::batch(StringArray::from(vec!["{\"a\":1}"])).unwrap();
    let results = [
        apply(&Filter::new("a > 0"), &input),
        apply(&Set::new([("b", "1")]), &input),
        apply(&Select::new(["a"]), &input),
    ];
    for result in results {
        assert!(result.err().unwrap().cure().unwrap().contains("`columns`"));
    }
}

#[test]
fn empty_and_sliced_batches_work() {
    let input = batch(&["t text", "d decimal(5,2)"], &["a|1", "bb|NULL", "ccc|3"]);
    let select = Select::new(["t || upper(t) AS t", "coalesce(d * 2, 0) AS d", "1 AS one"]);
    assert_eq!(lines(&apply(&select, &input.slice(1, 2)).unwrap()), "{t:bbBB,d:0.00,one:1}\n{t:cccCCC,d:6.00,one:1}");
    assert_eq!(lines(&apply(&select, &input.slice(3, 0)).unwrap()), "");
}
