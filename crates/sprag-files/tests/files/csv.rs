use serde_json::json;
use sprag_testkit::{Collect, Harness, Job, RunOptions, Step};

use crate::support::{assert_says, failure, read, reader, rows, written};

#[test]
fn f1_a_byte_order_mark_is_no_part_of_the_first_name() {
    let columns = json!({"columns": {"acct": "text", "amt": "decimal(5,2)"}});
    assert_eq!(rows("csv", "\u{feff}\"acct\",amt\n007,1.50\n", columns), [r#"{"acct":"007","amt":1.50}"#]);
}

#[test]
fn f2_an_undecodable_byte_is_named() {
    let content = b"id,name\n1,Caf\xE9\n2,Tea\n";
    let as_utf8 = read("csv", content, json!({})).unwrap();
    assert_says(&as_utf8.reject(), &["line 2, byte offset 13", "0xE9", "`encoding`"]);
    assert_eq!(as_utf8.rejects[0].origin.bytes.as_deref(), Some(&b"1,Caf\xE9"[..]));
    assert_eq!(as_utf8.rows, [r#"{"id":"2","name":"Tea"}"#]);
    assert_eq!(rows("csv", content, json!({"encoding": "windows-1252"}))[0], r#"{"id":"1","name":"Café"}"#);
}

#[test]
fn f5_comments_are_off_by_default_and_know_about_quotes() {
    assert_eq!(rows("csv", "ref,n\n#77,1\n", json!({})), [r##"{"ref":"#77","n":"1"}"##]);
    let content = "ref,n\n# 6\" pipe\n\"#78\",2\n\"a\n#b\",3\nc#d,4\n";
    let read = read("csv", content, json!({"comments": "#", "columns": {"ref": "text"}})).unwrap();
    assert_eq!(read.rows, [r##"{"ref":"#78"}"##, r#"{"ref":"a\n#b"}"#, r#"{"ref":"c#d"}"#]);
    assert_eq!(read.comments, 1);
}

#[test]
fn f6_a_stray_quote_swallows_nothing() {
    let mut settings = json!({"header": false, "columns": {"a": "int", "b": "text", "c": "int"}});
    let (content, second) = ("1;12\" tube;4\n2;cap;5\n", r#"{"a":2,"b":"cap","c":5}"#);
    assert_eq!(rows("csv", content, settings.clone()), [r#"{"a":1,"b":"12\" tube","c":4}"#, second]);
    settings["stray_quotes"] = json!("reject");
    let strict = read("csv", content, settings).unwrap();
    assert_says(&strict.reject(), &["line 1", "stray_quotes"]);
    assert_eq!(strict.rows, [second]);

    let late = rows("csv", "k,1\n".repeat(30_000) + "\"p,q\",2\n", json!({"header": false}));
    assert_eq!((late.len(), late[30_000].as_str()), (30_001, r#"{"column_1":"p,q","column_2":"2"}"#));
}

#[test]
fn f8_no_buffer_edge_doubles_a_row() {
    let harness = Harness::new();
    let expected: Vec<_> = (1..=200).map(|id| format!(r#"{{"id":"{id}","x":"y"}}"#)).collect();
    for end in ["\r\r\n", "\r\n"] {
        let path = harness.file("in", (1..=200).fold(format!("id,x{end}"), |text, id| format!("{text}{id},y{end}")));
        for size in 16..=128 {
            for workers in 1..=4 {
                // The buffer is no larger than the record limit.
                let (input, collected) = (reader("csv", &path, json!({"max_record_bytes": size})), Collect::default());
                let job = Job::new(format!("f8-{}-{size}-{workers}", end.len()));
                let job = job.step(Step::chunks("read", input, collected.clone()));
                let report = harness.run_with(&job, &RunOptions::default().workers(workers));
                assert_eq!((collected.lines(), report.steps[0].metrics.counts.read), (expected.clone(), 200));
            }
        }
    }
}

#[test]
fn f10_the_writer_quotes_what_needs_it() {
    let lines = r#"{"a":"a,\"b\"","b":""}
{"b":"x\ny"}"#;
    let csv = written(lines, json!({"a": "text", "b": "text"}), "csv", json!({})).unwrap();
    assert_eq!(csv, b"a,b\n\"a,\"\"b\"\"\",\"\"\n,\"x\ny\"\n");
    let dotted = written(r#"{"a":1.5,"b":2}"#, json!({"a": "double", "b": "int"}), "csv", json!({"delimiter": "."}));
    assert_eq!(dotted.unwrap(), b"a.b\n\"1.5\".2\n");
}

#[test]
fn the_writer_replaces_no_character() {
    let write =
        |lines| written(lines, json!({"a": "text"}), "csv", json!({"encoding": "windows-1252", "line_end": "crlf"}));
    assert_eq!(write(r#"{"a":"é"}"#).unwrap(), b"a\r\n\xE9\r\n");
    assert_says(&write(r#"{"a":"東"}"#).unwrap_err(), &["line 1", "windows-1252 lacks"]);
}

#[test]
fn an_unclosed_quote_and_an_endless_line_hit_the_limit() {
    let unclosed = "a,b\n1,2\n3,\"x\n".to_owned() + &"5,6\n".repeat(5_000_000);
    assert_says(&failure("csv", unclosed, json!({})), &["line 3", "16777216 bytes", "quote", "max_record_bytes"]);
    let endless = "a\n\nb".to_owned() + &"b".repeat(17 << 20);
    for kind in ["csv", "flat_file", "jsonl"] {
        assert_says(&failure(kind, &endless, json!({})), &["line 3", "16777216 bytes", "line end"]);
    }
    assert_says(&failure("csv", "a,b\n1,\"x\n2,y\n", json!({})), &["line 2", "never closed"]);
    assert_says(&failure("csv", "a,b\n1,\"x\n2,y\n3,\"z\"\n", json!({})), &["line 2", "not closed"]);
}

#[test]
fn each_bad_record_keeps_its_own_line() {
    let content = "a,b\nx,1\n1\n2,\"p\nq\"\n3,4,5\ny,2\n4,ok\n";
    let read = read("csv", content, json!({"columns": {"a": "int", "b": "text"}})).unwrap();
    let rejects: Vec<_> =
        read.rejects.iter().map(|reject| (reject.origin.place.line.unwrap(), reject.origin.record.clone())).collect();
    assert_eq!(rejects, [(2, json!("x,1")), (3, json!("1")), (6, json!("3,4,5")), (7, json!("y,2"))]);
    assert_eq!(read.rows, [r#"{"a":2,"b":"p\nq"}"#, r#"{"a":4,"b":"ok"}"#]);
}

#[test]
fn a_row_of_nulls_is_lost_in_no_round_trip_and_what_is_skipped_is_counted() {
    let one = written("{\"a\":1}\n{}\n{}\n", json!({"a": "int"}), "csv", json!({})).unwrap();
    assert_eq!(rows("csv", &one, json!({"columns": {"a": "int"}})), [r#"{"a":1}"#, r#"{"a":null}"#, r#"{"a":null}"#]);
    assert_eq!(read("csv", &one, json!({"keep_blank": false})).unwrap().blanks, 2);
    let columns = json!({"a": "text", "b": "text"});
    for delimiter in [",", "tab"] {
        let mut two = written("{}\n", columns.clone(), "csv", json!({"delimiter": delimiter})).unwrap();
        two.push(b'\n');
        let (all, declared) =
            (read("csv", &two, json!({})).unwrap(), read("csv", &two, json!({"columns": columns})).unwrap());
        assert_eq!((all.rows, all.blanks), (vec![r#"{"a":null,"b":null}"#.to_owned()], 1));
        assert_eq!((declared.rows.len(), declared.blanks), (0, 2));
    }
}

#[test]
fn formulas_stay_text_and_numbers_stay_numbers() {
    let lines =
        ["=1+1", " @x", "-a", "a-b", "a;=1", "\\t+1"].map(|text| format!("{{\"=t\":\"{text}\",\"n\":-5}}\n")).concat();
    let write = |settings| {
        String::from_utf8(written(&lines, json!({"=t": "text", "n": "int"}), "csv", settings).unwrap()).unwrap()
    };
    assert_eq!(
        write(json!({"escape_formulas": true})),
        "'=t,n\n'=1+1,-5\n' @x,-5\n'-a,-5\na-b,-5\na;'=1,-5\n\t'+1,-5\n"
    );
    assert!(!write(json!({})).contains('\''));
}

#[test]
fn dates_and_times_are_written_in_their_formats() {
    let write = |formats| {
        let lines = "{\"d\":\"2026-01-05\",\"at\":\"2026-01-05T10:00:00+01:00\"}\n{\"n\":1}\n";
        written(lines, json!({"d": "date", "at": "timestamptz", "n": "int"}), "csv", json!({"formats": formats}))
    };
    assert_eq!(
        write(json!({"d": "%b %d, %Y", "at": "%H:%M%z"})).unwrap(),
        b"d,at,n\n\"Jan 05, 2026\",09:00+0000,\n,,1\n"
    );
    for (formats, cause) in
        [(json!({"d": "%H"}), "no strftime"), (json!({"n": "%Y"}), "is int"), (json!({"dd": "%Y"}), "`d`?")]
    {
        assert_says(&write(formats).unwrap_err(), &[cause]);
    }
}
