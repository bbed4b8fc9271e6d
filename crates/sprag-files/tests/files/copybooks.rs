//! Copybooks, with GnuCOBOL as the judge of what their bytes are.

use std::process::Command;

use serde_json::{Value, json};
use sprag_testkit::Harness;

use crate::layouts::iconv;
use crate::support::{assert_says, failure, read, rows, written};

const JUDGED: &str = "\
000100* A comment. With 'one quote and PIC X.
000200 01  POLICY-RECORD.                                               POL00020
000300     05  HOLDER-NAME     PIC X(6).
000400     05  KIND            PIC X.
000500         88  IS-FIRM     VALUES 'F. ' 'G' THRU 'H'.
           05  FILLER          PIC X(2) VALUE '<>'.
           05  AMOUNTS.
               10  TRAIL       PIC S9(3)V99.
               10  LEAD        PIC S999 SIGN IS LEADING.
               10  LEAD-SEP    PIC S99 SIGN LEADING SEPARATE CHARACTER.
               10  TRAIL-SEP   PIC S99 TRAILING SEPARATE.
               10  PLAIN       PIC 9(20).
           05  PACKS USAGE COMP-3.
               10  ODD         PIC S9(29)V99.
               10  EVEN        PIC 9(4).
           05  HALF            PIC S9(4) COMP.
           05  FULL-WORD       PIC 9(7)V99 BINARY.
           05  DOUBLE-WORD     PIC S9(18) COMPUTATIONAL.
           05  OWN             PIC S9(4) COMP-5.
           05  STAMP           PIC X(4).
           05  PARTS REDEFINES STAMP.
               10  YY          PIC 99.
               10  MM          PIC 99.
           05  RIGHT-TEXT      PIC X(3) JUSTIFIED RIGHT.
           05  N               PIC 9.
           05  RISKS OCCURS 1 TO 3 TIMES DEPENDING ON N INDEXED BY I.
               10  RISK-CODE   PIC A.
               10  RATES       PIC SV99 COMP-3 OCCURS 2.
";

const PROGRAM: &str = "\
       IDENTIFICATION DIVISION. PROGRAM-ID. JUDGE.
       DATA DIVISION. WORKING-STORAGE SECTION.
       COPY 'book.cpy'.
       PROCEDURE DIVISION.
           MOVE 'Ada' TO HOLDER-NAME MOVE 'F' TO KIND
           MOVE -123.45 TO TRAIL MOVE 708 TO LEAD
           MOVE -5 TO LEAD-SEP MOVE 60 TO TRAIL-SEP
           MOVE 98765432109876543210 TO PLAIN
           MOVE -12345678901234567890123456789.01 TO ODD
           MOVE 4321 TO EVEN MOVE -2 TO HALF
           MOVE 9999999.99 TO FULL-WORD
           MOVE -999999999999999999 TO DOUBLE-WORD
           MOVE -258 TO OWN MOVE 26 TO YY MOVE 1 TO MM
           MOVE 'r' TO RIGHT-TEXT MOVE 2 TO N
           MOVE 'a' TO RISK-CODE(1) MOVE 'b' TO RISK-CODE(2)
           MOVE 0.01 TO RATES(1, 1) MOVE -0.99 TO RATES(1, 2)
           MOVE 0 TO RATES(2, 1) MOVE 0.5 TO RATES(2, 2)
           DISPLAY POLICY-RECORD WITH NO ADVANCING
           STOP RUN.
";

const ROW: &str = r#"{"holder_name":"Ada","kind":"F","trail":-123.45,"lead":708,"lead_sep":-5,"trail_sep":60,"plain":98765432109876543210,"odd":-12345678901234567890123456789.01,"even":4321,"half":-2,"full_word":9999999.99,"double_word":-999999999999999999,"own":-258,"stamp":"2601","yy":26,"mm":1,"right_text":"r","n":2,"risks":[{"risk_code":"a","rates":[0.01,-0.99]},{"risk_code":"b","rates":[0.00,0.50]}]}"#;

/// What the program prints, or `None` where GnuCOBOL may be missing and is.
fn judge(harness: &Harness, sign: &str) -> Option<Vec<u8>> {
    let source = harness.file("judge.cob", format!("       {PROGRAM}"));
    let mut cobc = Command::new("cobc");
    cobc.args(["-x", "-fbinary-size=2-4-8", &format!("-fsign={sign}")]).arg(&source).current_dir(source.parent()?);
    let Ok(compiled) = cobc.output() else {
        assert!(std::env::var_os("CI").is_none(), "cobc is missing: install gnucobol");
        eprintln!("left out: cobc is missing");
        return None;
    };
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    Some(Command::new(harness.path("judge")).output().unwrap().stdout)
}

#[test]
fn gnucobol_has_the_same_bytes() {
    let harness = Harness::new();
    let order = if cfg!(target_endian = "little") { "little_endian" } else { "big_endian" };
    let copybook = json!({"path": harness.file("book.cpy", JUDGED), "comp_5": order});
    let settings = json!({"framing": "layout", "layout": {"copybook": copybook}});
    let (Some(punched), Some(ascii)) = (judge(&harness, "EBCDIC"), judge(&harness, "ASCII")) else { return };
    assert_ne!(punched, ascii);
    assert_eq!(rows("flat_file", [&punched[..], &ascii].concat(), settings.clone()), [ROW, ROW]);
    let row: Value = ROW.parse().unwrap();
    let ty = |value: &Value| {
        if value.is_string() {
            "text"
        } else if value.is_array() {
            "json"
        } else {
            "numeric"
        }
    };
    let columns: Value = row.as_object().unwrap().iter().map(|(name, value)| (name.clone(), ty(value))).collect();
    assert_eq!(written(ROW, columns.clone(), "flat_file", settings.clone()).unwrap(), punched);

    // Text and zoned numbers in EBCDIC are those bytes through iconv.
    let mut settings = settings;
    settings["encoding"] = json!("cp037");
    let ebcdic = written(ROW, columns, "flat_file", settings.clone()).unwrap();
    assert_eq!(ebcdic[..43], iconv("ASCII", "IBM037", &punched[..43]));
    assert_eq!(rows("flat_file", ebcdic, settings), [ROW]);
}

fn with(harness: &Harness, text: &str, mut copybook: Value) -> Value {
    copybook["path"] = json!(harness.file("book.cpy", text));
    json!({"framing": "lines", "layout": {"copybook": copybook}})
}

#[test]
fn a_copybook_is_read_as_people_save_it() {
    let harness = Harness::new();
    let long = format!("{:60}01 R. 05 A PIC X. 05 B PIC 9 SIGN TRAILING.", "");
    for text in [
        "01 r.\n  05 a pic x. *> it's first\n  05 b picture is 9.",
        "\u{feff}      * é\r\n       01 R.\r\n       EJECT\r\n           05 A PIC X.\r\n\r\n           05 B PIC 9.\r\n\u{1a}",
        "\t05 :A: PIC X(01).\n\t05 B\n\t\tPIC 9 VALUE 1.",
        "CHG001 01 R.\nCHG002/\n          05 A PIC X VALUE 'a\n      -    'b'.\n      D   05 Z PIC X.\n          05 B PIC 9.",
        "       >>SOURCE FORMAT FREE\n01 R.\n    10 A PIC X.\n    05 B PIC 9.",
        &long,
    ] {
        assert_eq!(rows("flat_file", "x1", with(&harness, text, json!({}))), [r#"{"a":"x","b":1}"#], "{text}");
    }
}

#[test]
fn what_is_unsupported_is_named_with_its_line() {
    let harness = Harness::new();
    for (entry, name) in [
        ("05 B COMP-2.", "COMP-2"),
        ("05 B PIC S9(4) COMP SYNC.", "SYNC"),
        ("05 B PIC N(4).", "symbol N"),
        ("05 B PIC 9PP.", "symbol P"),
        ("05 B PIC 9 BLANK WHEN ZERO.", "BLANK WHEN ZERO"),
        ("66 B RENAMES A.", "level 66"),
        ("COPY OTHER.", "COPY"),
        ("05 B PIC 9 COMP-5.", "`comp_5`"),
        ("05 B OCCURS 2. 10 C PIC X OCCURS 1 TO 2 DEPENDING ON A.", "within another OCCURS"),
        ("05 B PIC X OCCURS 1 TO 2 DEPENDING ON Z.", "`z`"),
        ("05 B PIC X REDEFINES Z.", "`z`"),
        ("05 B PIC X(9999) OCCURS 9999.", "16,777,216"),
        ("05 B PIC X 05 C PIC X.", "full stop"),
        ("88 B VALUE 1 05 C PIC X.", "full stop"),
        ("01 S PIC X.", "`record`"),
    ] {
        let settings = with(&harness, &format!("01 R.\n05 A PIC 9.\n{entry}"), json!({}));
        assert_says(&failure("flat_file", "", settings), &["book.cpy, line 3", name]);
    }
}

#[test]
fn views_apply_where_the_job_says() {
    let (harness, text) = (Harness::new(), "01 R. 05 K PIC X. 05 A. 10 V PIC XX. 05 B REDEFINES A. 10 V PIC 9.");
    let all = read("flat_file", "B1 \nAxy\n", with(&harness, text, json!({}))).unwrap();
    assert_eq!(all.rows, [r#"{"k":"B","a_v":"1","b_v":1}"#]);
    assert_says(&all.reject(), &["`b_v`", "hex 78", "`redefines`"]);

    let settings = with(&harness, text, json!({"redefines": {"A": {"when": {"k": "A"}}, "b": {"when": {"k": ["B"]}}}}));
    let chosen = rows("flat_file", "B1 \nAxy\n", settings.clone());
    assert_eq!(chosen, [r#"{"k":"B","a_v":null,"b_v":1}"#, r#"{"k":"A","a_v":"xy","b_v":null}"#]);
    let columns = json!({"k": "text", "a_v": "text", "b_v": "int"});
    assert_eq!(written(&chosen.join("\n"), columns, "flat_file", settings).unwrap(), b"B1 \nAxy\n");
    let never = with(&harness, text, json!({"redefines": {"b": "never"}}));
    assert_eq!(rows("flat_file", "Axy", never), [r#"{"k":"A","v":"xy"}"#]);
}

#[test]
fn a_count_moves_what_follows_its_table() {
    let harness = Harness::new();
    let text = "01 R. 05 N PIC 9. 05 T PIC 9 OCCURS 0 TO 2 DEPENDING ON N OF R. 05 D PIC 9(8).";
    let copybook = json!({"columns": {"d": {"type": "date", "format": "%Y%m%d"}}, "blank_is_null": true});
    let mut settings = with(&harness, text, copybook);
    let found = read("flat_file", "020260105\n27800000000\n378920260105\n27x20260105\n", settings.clone()).unwrap();
    assert_eq!(found.rows, [r#"{"n":0,"t":[],"d":"2026-01-05"}"#, r#"{"n":2,"t":[7,8],"d":null}"#]);
    assert_says(&found.rejects[0].error.to_string(), &["no count from 0 to 2", "hex 33"]);
    assert_says(&found.rejects[1].error.to_string(), &["element 2 of `t`", "hex 78"]);

    let columns = json!({"n": "int", "t": "json", "d": "date"});
    let write = |row| written(row, columns.clone(), "flat_file", settings.clone());
    assert_eq!(write(r#"{"t":[4],"d":"2026-01-05"}"#).unwrap(), b"1420260105\n");
    assert_says(&write(r#"{"n":2,"t":[4]}"#).unwrap_err(), &["`n` is 2, but `t` has 1"]);
    assert_says(&write(r#"{"t":[1,2,3]}"#).unwrap_err(), &["0 to 2 elements"]);
    settings["framing"] = Value::Null;
    assert_says(&failure("flat_file", "", settings), &["`framing`", "`rdw`"]);
}
