//! Every layout in every framing: random rows are written, and read back at every split and resume.

use fastrand::Rng;
use serde_json::{Value, json};
use sprag_core::{Context, Resume};
use sprag_testkit::{Harness, check_reader, check_writer};

use crate::support::{convert, drain, read_all, reader, writer};

const COPYBOOK: &str = "01 R. 05 KIND PIC X. 05 ID PIC S9(9) COMP. 05 NAME PIC X(12). 05 AMOUNT PIC S9(7)V99 COMP-3.";
const ROWS: usize = 6;

/// Layouts of `id`, `name` and `amount`, each with whether it is text and whether it has a length of its own.
fn layouts(harness: &Harness) -> Vec<(Value, bool, bool)> {
    let number = |width, ty, stored, sign| json!({"width": width, "type": ty, "stored": stored, "sign": sign});
    let fixed = |id: Value, amount: Value| json!({"fixed": {"id": id, "name": {"width": 12}, "amount": amount}});
    let (int, money) = ("int", "decimal(9,2)");
    let (id, amount) = (json!({"width": 7, "type": int}), json!({"width": 11, "type": money}));
    let prefixed = |ty, form| json!({"type": ty, "width": 20, "prefix": {"width": 2, "form": form, "counts_itself": ty == "text"}});
    let variable =
        |form| json!({"variable": {"id": id, "name": prefixed("text", form), "amount": prefixed(money, form)}});
    let copybook = json!({"copybook": harness.file("plain.cpy", COPYBOOK.replace("KIND", "FILLER"))});
    let kind = json!({"width": 1});
    let types = json!({"records": {
        "by": "kind",
        "header": {"when": "H", "layout": {"fixed": {"kind": kind}}},
        "details": {
            "one": {"when": "1", "layout": {"copybook": harness.file("typed.cpy", COPYBOOK)}},
            "two": {"when": "2", "layout": {"variable": {
                "kind": kind, "id": id, "name": prefixed("text", "binary"), "amount": amount,
            }}},
        },
        "trailer": {"when": "T", "layout": {"fixed": {"kind": kind, "end": {"width": 3, "value": "END"}}}},
    }});
    vec![
        (json!({"delimited": {"columns": {"id": int, "name": "text", "amount": money}}}), true, false),
        (fixed(id.clone(), amount.clone()), true, true),
        (fixed(number(6, int, "zoned", "leading"), number(10, money, "implied", "trailing")), true, true),
        (fixed(number(7, int, "zoned", "trailing_separate"), number(9, money, "zoned", "trailing")), true, true),
        (fixed(number(3, int, "little_endian", "trailing"), number(5, money, "packed", "trailing")), false, true),
        (variable("digits"), true, true),
        (variable("little_endian"), false, true),
        (copybook, false, true),
        (types, false, true),
    ]
}

fn random_rows(random: &mut Rng, count: usize, is_typed: bool) -> Vec<String> {
    let row = |_| {
        let letters =
            (0..random.usize(..5)).map(|_| random.choice(['a', 'Z', '9', ' ', ',', '"', '#', 'é', '{']).unwrap());
        let name = json!(format!("{}.", letters.collect::<String>()));
        let (id, sign) = (random.i32(-999_999..=999_999), random.choice(["", "-"]).unwrap());
        let amount = format!("{sign}{}.{:02}", random.u32(1..10_000_000), random.u32(..100));
        let ty = if is_typed {
            format!(r#""record_type":"{}","#, random.choice(["one", "two"]).unwrap())
        } else {
            "".into()
        };
        format!(r#"{{{ty}"id":{id},"name":{name},"amount":{amount}}}"#)
    };
    (0..count).map(row).collect()
}

/// Writes random rows to the file `out`, and gives them.
fn write(harness: &Harness, random: &mut Rng, count: usize, settings: &Value) -> Vec<String> {
    let is_typed = settings["layout"].get("records").is_some();
    let (rows, mut columns) =
        (random_rows(random, count, is_typed), json!({"id": "int", "name": "text", "amount": "numeric"}));
    if is_typed {
        columns["record_type"] = json!("text");
    }
    let report = convert(harness, &rows.join("\n"), columns, "flat_file", settings.clone());
    assert!(report.error.is_none(), "{settings}: {report:?}");
    rows
}

#[test]
fn what_is_written_is_read_at_every_split_and_resume() {
    let (books, mut random) = (Harness::new(), Rng::with_seed(6));
    let prefix = |form| json!({"prefix": {"width": 3, "form": form}});
    let framings = [json!("lines"), json!("fixed"), json!({"length": 60}), json!("layout"), json!("rdw"), json!("bdw")];
    for (layout, is_text, is_sized) in layouts(&books) {
        for framing in framings.iter().chain(&[prefix("digits"), prefix("binary")]) {
            if (framing == "lines" && !is_text) || (!is_sized && (framing == "fixed" || framing == "layout")) {
                continue;
            }
            let encoding = random.choice(["utf-8", "cp273", "windows-1252"]).unwrap();
            let mut settings = json!({"layout": layout, "framing": framing, "encoding": encoding});
            let harness = Harness::new();
            let rows = write(&harness, &mut random, ROWS, &settings);
            // The limit on a record is also the size of each read.
            for limit in 60..=125 {
                settings["max_record_bytes"] = json!(limit);
                let reader = reader("flat_file", &harness.path("out"), settings.clone());
                let open = |position| reader.open(&Context::default(), Resume { position, sent: None }).unwrap();
                let head = drain(open(None), limit % (ROWS + 1)).unwrap();
                let tail = drain(open(head.position.as_ref()), usize::MAX).unwrap();
                assert_eq!([&head.rows[..], &tail.rows].concat(), rows, "{settings} {head:?} {tail:?}");
            }
        }
    }
}

#[test]
fn every_layout_is_read_in_conformance() {
    let (books, mut random) = (Harness::new(), Rng::with_seed(7));
    for (index, (layout, ..)) in layouts(&books).into_iter().enumerate() {
        let settings =
            &json!({"layout": layout, "framing": (["bdw", "layout", "rdw"][index % 3]), "encoding": "cp037"});
        check_reader(|count| {
            let harness = Harness::new();
            let rows = write(&harness, &mut random, count, settings);
            (move || reader("flat_file", &harness.path("out"), settings.clone()), rows)
        });
    }
}

#[test]
fn every_layout_is_written_in_conformance() {
    let (harness, mut count) = (Harness::new(), 0);
    let kind = json!({"width": 1});
    let single = |when| json!({"when": when, "layout": {"fixed": {"kind": kind}}});
    let detail = json!({"when": "D", "layout": {"delimited": {"columns": {"kind": "text", "id": "int"}}}});
    for layout in [
        json!({"copybook": harness.file("book", "01 R. 05 ID PIC 9(3) COMP-3. 05 NAME PIC X(9).")}),
        json!({"variable": {"id": {"type": "int", "prefix": {"width": 1, "form": "binary"}}}}),
        json!({"records": {"by": "kind", "header": single("H"), "details": {"d": detail}, "trailer": single("T")}}),
    ] {
        let settings = &json!({"layout": layout, "framing": "bdw", "encoding": "cp500"});
        check_writer(|| {
            count += 1;
            let path = harness.path(&count.to_string());
            let written = reader("flat_file", &path, settings.clone());
            let id = |row: &String| row.parse::<Value>().unwrap()["id"].as_i64().unwrap();
            (
                move || writer("flat_file", &path, settings.clone()),
                move || read_all(&written).unwrap().rows.iter().map(id).collect(),
            )
        });
    }
}
