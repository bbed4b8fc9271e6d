use serde_json::json;
use sprag_core::{Context, Reader, Resume};
use sprag_testkit::{Harness, check_reader};

use crate::support::{assert_says, position_after, read_all, read_on, reader};

#[test]
fn f1_each_file_has_its_own_mark_and_header() {
    let harness = Harness::new();
    harness.file("a.csv", "\u{feff}\"acct\",amt\n007,1.50\n");
    harness.file("b.csv", "\u{feff}Amt;ACCT\n\n2.50;008");
    for mut settings in [json!({}), json!({"columns": {"acct": "text", "amt": "text"}})] {
        (settings["file_column"], settings["line_column"]) = (json!("file"), json!("line"));
        assert_eq!(
            read_all(&reader("csv", &harness.path("*.csv"), settings)).unwrap().rows,
            [
                r#"{"acct":"007","amt":"1.50","file":"a.csv","line":2}"#,
                r#"{"acct":"008","amt":"2.50","file":"b.csv","line":3}"#
            ]
        );
    }
    harness.file("c.csv", "acct,other\n1,2\n");
    let error = read_all(&reader("csv", &harness.path("*.csv"), json!({}))).unwrap_err();
    assert_says(&error.to_string(), &["c.csv", "other text", "declare the `columns`"]);
}

#[test]
fn every_reader_of_a_pattern_conforms() {
    let columns = json!({"columns": {"id": "int"}});
    let cases = [
        ("csv", ["id\n", "#", "\n", ""], columns.clone()),
        ("json", ["[", r#"{"id":#}"#, ",", "]"], json!({})),
        ("array", ["[", r#"{"id":#}"#, ",", "]"], columns.clone()),
        ("flat_file", ["", "#", "\n", ""], json!({"layout": {"delimited": columns}})),
    ];
    for (kind, [head, record, between, tail], settings) in cases {
        let (harness, settings) = (Harness::new(), &settings);
        check_reader(|count| {
            for (file, ids) in [1..1, 1..3, 3..3, 3..4, 4..8, 8..8].into_iter().enumerate() {
                let records: Vec<_> =
                    ids.filter(|id| *id <= count).map(|id| record.replace('#', &id.to_string())).collect();
                harness.file(&format!("{count}-{file}"), format!("{head}{}{tail}", records.join(between)));
            }
            let pattern = harness.path(&format!("{count}-*"));
            (
                move || reader(kind, &pattern, settings.clone()),
                (1..=count).map(|id| format!(r#"{{"id":{id}}}"#)).collect(),
            )
        });
    }
}

fn folder_of(count: usize) -> (Harness, Box<dyn Reader>) {
    let harness = Harness::new();
    (0..count).for_each(|id| drop(harness.file(&format!("{id:04}.txt"), format!("{id}\n"))));
    let reader = reader("flat_file", &harness.path("*.txt"), json!({}));
    (harness, reader)
}

#[test]
fn the_list_is_frozen_in_a_position_that_does_not_grow() {
    let (harness, many) = folder_of(500);
    let position = position_after(&many, 497);
    assert!(position.to_string().len() < position_after(&folder_of(2).1, 1).to_string().len() + 500);
    // Past the file system's tick, so that the late ones are younger.
    std::thread::sleep(std::time::Duration::from_millis(20));
    (400..600).for_each(|id| drop(harness.file(&format!("{id:04}-late.txt"), "late\n")));
    harness.file("0498.txt", "mended\n");
    let rows = read_on(&many, Some(&position)).unwrap().rows;
    assert_eq!(rows, ["497", "mended", "499"].map(|line| format!(r#"{{"line":"{line}"}}"#)));
}

#[test]
fn a_file_that_is_gone_or_changed_is_refused_by_name() {
    let (harness, many) = folder_of(100);
    let position = position_after(&many, 50);
    let refusal = || read_on(&many, Some(&position)).unwrap_err().to_string();
    for (id, change, cause) in
        [(70, None, "is gone"), (7, None, "is gone"), (7, Some("8\n"), "changed"), (49, Some("94\n"), "changed")]
    {
        let name = format!("{id:04}.txt");
        change
            .map_or_else(|| std::fs::remove_file(harness.path(&name)).unwrap(), |text| drop(harness.file(&name, text)));
        assert_says(&refusal(), &[&name, cause]);
        harness.file(&name, format!("{id}\n"));
    }
    // A copy of the folder has the same names, and other times.
    (0..100).for_each(|id| drop(harness.file(&format!("{id:04}.txt"), format!("{id}\n"))));
    harness.file("late.txt", "late\n");
    assert_eq!(read_on(&many, Some(&position)).unwrap().rows.len(), 50);
    (0..99).for_each(|id| std::fs::remove_file(harness.path(&format!("{id:04}.txt"))).unwrap());
    assert_says(&refusal(), &["100 files matched at the start"]);
}

#[test]
fn a_window_that_was_sent_is_proved_across_files() {
    let (harness, many) = folder_of(5);
    let (position, sent) = (position_after(&many, 1), position_after(&many, 4));
    let open = || many.open(&Context::default(), Resume { position: Some(&position), sent: Some(&sent) }).map(drop);
    open().unwrap();
    harness.file("0002.txt", "x\n");
    assert_says(&open().unwrap_err().to_string(), &["0002.txt", "changed"]);
}
