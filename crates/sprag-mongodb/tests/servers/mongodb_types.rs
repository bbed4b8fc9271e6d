use bson::{Bson, doc};
use sprag_core::column::{BatchBuilder, Column, Columns, Type};
use sprag_core::{RecordBatch, Run};
use sprag_mongodb::{Mode, MongoReader, MongoWriter};
use sprag_testkit::{Collect, Harness, Ids, Job, Rejects, Report, Server, Step};

use crate::support::{BOTH, Scratch, documents, read_reopening};

fn decimal(text: &str) -> Bson {
    Bson::Decimal128(text.parse().unwrap())
}

fn copy(reader: impl sprag_core::Reader, writer: MongoWriter, rejects: &Collect) -> Report {
    let step = Step::chunks("copy", reader, writer).rejects(Rejects::limit(9).to(rejects.for_rejects()));
    Harness::new().complete(&Job::new(Run::start().id).step(step))
}

/// Case M3, and every other type.
#[test]
fn every_type_and_the_order_of_fields_survive() {
    let pointer = serde_json::json!({"$dbPointer": {"$ref": "a.b", "$id": {"$oid": "00".repeat(12)}}});
    let binary = |subtype: u8| bson::Binary { subtype: subtype.into(), bytes: vec![7; 16] };
    let document = doc! {
        "_id": bson::oid::ObjectId::new(),
        "fees": [{"v": decimal("0.10")}], "n": 9_007_199_254_740_993i64,
        "z": [1, 1i64, 1.0, -0.0, f64::INFINITY, f64::NAN, decimal("1E+3"), decimal("-0")],
        "text": "a\0\"é", "a.b": null, "$c": true, "": {}, "like": {"$oid": "no id"},
        "dates": [bson::DateTime::MIN, bson::DateTime::from_millis(1), bson::DateTime::MAX],
        "binary": [binary(0), binary(2), binary(4), binary(128)],
        "zero": bson::Timestamp { time: 0, increment: 0 },
        "pattern": bson::Regex { pattern: "^a".try_into().unwrap(), options: "i".try_into().unwrap() },
        "old": [Bson::Undefined, Bson::Symbol("s".into()), Bson::try_from(pointer).unwrap(), Bson::MinKey, Bson::MaxKey],
        "code": [Bson::JavaScriptCode("1".into()), bson::JavaScriptCodeWithScope { code: "x".into(), scope: doc! {"x": 1i64} }],
    };
    for server in BOTH {
        let scratch = Scratch::new(server);
        scratch.command(doc! {"insert": "c", "documents": [&document], "bypassEmptyTsReplacement": true});
        for mode in [Mode::Insert, Mode::Upsert, Mode::Replace] {
            let (name, rejects) = (format!("{mode:?}"), Collect::default());
            copy(scratch.reader(), MongoWriter { mode, ..MongoWriter::new(scratch.url.clone(), &name) }, &rejects);
            assert_eq!(rejects.lines(), [""; 0]);
            let stored = scratch.find_raw(&name, doc! {});
            assert!(
                stored == [bson::RawDocumentBuf::try_from(&document).unwrap()],
                "{mode:?}: {:?}",
                scratch.all(&name)
            );
        }
    }
}

fn rows(columns: &Columns, texts: &[&[&str]]) -> Ids {
    let mut builder = BatchBuilder::new(columns, 0).unwrap();
    for row in texts {
        builder
            .push_row(|all| all.iter_mut().zip(*row).try_for_each(|(one, text)| one.push_text(text.as_bytes())))
            .unwrap();
    }
    let batch: RecordBatch = builder.finish().unwrap();
    Ids::of(texts.len() as i64, batch.schema(), move |ids| batch.slice(ids.start as usize - 1, ids.count()))
}

#[test]
fn columns_get_their_natural_types_and_come_back() {
    let uuid = "0195f3a2-7c1e-7abc-8def-0123456789ab";
    let binary =
        |subtype: u8, bytes: &[u8]| Bson::from(bson::Binary { subtype: subtype.into(), bytes: bytes.to_vec() });
    let time = |millis| Bson::from(bson::DateTime::from_millis(millis));
    let table: [(&str, &str, Bson); 14] = [
        ("text", "é", "é".into()),
        ("bool", "true", true.into()),
        ("int", "-1", (-1).into()),
        ("bigint", "1", 1i64.into()),
        ("double", "0.1", 0.1.into()),
        ("decimal(12,2)", "-0.10", decimal("-0.10")),
        ("numeric", "100.500", decimal("100.500")),
        ("date", "1969-12-31", time(-86_400_000)),
        ("time", "01:02:03.000004", "01:02:03.000004".into()),
        ("timestamp", "1970-01-01 00:00:01.5", time(1500)),
        ("timestamptz", "1970-01-01 01:00:00+01:00", time(0)),
        ("uuid", uuid, binary(4, &bson::Uuid::parse_str(uuid).unwrap().bytes())),
        ("bytes", "\\x00ff", binary(0, &[0, 255])),
        ("json", r#"{"a":[1,"b"]}"#, doc! {"a": [1, "b"]}.into()),
    ];
    let columns: Columns = table.iter().map(|(ty, ..)| (*ty, ty.parse::<Type>().unwrap())).collect();
    let source = || rows(&columns, &[&table.each_ref().map(|(_, text, _)| *text)]);
    let scratch = Scratch::new(Server::Mongodb);
    copy(source(), scratch.writer(), &Collect::default());
    let stored = scratch.all("c").remove(0);
    for (ty, _, value) in &table {
        assert_eq!(stored.get(ty), Some(value), "{ty}");
    }
    let original = Collect::default();
    Harness::new().complete(&Job::new("show").step(Step::chunks("show", source(), original.clone())));
    assert_eq!(read_reopening(&scratch.reader().columns(columns), 9).unwrap(), original.lines());
}

/// Case M3.
#[test]
fn what_bson_would_round_is_rejected() {
    let columns = Columns::from_iter([("amount", Type::Decimal(38, 2)), ("at", Type::Timestamp)]);
    let (fits, too_long) = (format!("{}.12", "9".repeat(32)), format!("{}.12", "9".repeat(33)));
    let texts: [&[&str]; 3] = [
        &[&too_long, "2024-01-01 00:00:00"],
        &["1", "2024-01-01 00:00:00.000001"],
        &[&fits, "2024-01-01 00:00:00.001"],
    ];
    let (scratch, rejects) = (Scratch::new(Server::Mongodb), Collect::default());
    copy(rows(&columns, &texts), scratch.writer(), &rejects);
    let [long, fine] = &rejects.lines()[..] else { panic!("{:?}", rejects.lines()) };
    assert!(long.contains("column `amount`") && long.contains("34 significant digits"), "{long}");
    assert!(fine.contains("column `at`") && fine.contains("milliseconds"), "{fine}");
    assert_eq!(scratch.all("c").iter().map(|one| one.get("amount")).collect::<Vec<_>>(), [Some(&decimal(&fits))]);
}

#[test]
fn a_value_that_does_not_fit_its_column_is_a_bad_record() {
    let scratch = Scratch::new(Server::Mongodb);
    let noon = bson::DateTime::from_millis(43_200_000);
    scratch.insert("c", [doc! {"_id": 1, "half": 1.5, "noon": noon, "list": [{"a": 1}], "m": decimal("1E+2")}]);
    let read = |ty, path: &str| {
        let column = Column { ty, path: Some(path.to_owned()), ..Column::default() };
        read_reopening(&MongoReader::columns(scratch.reader(), Columns::from_iter([("v", column)])), 9)
    };
    for (ty, path) in [(Type::Int, "half"), (Type::Date, "noon"), (Type::Int, "list.a"), (Type::Int, "half.a")] {
        assert!(read(ty, path).unwrap_err().to_string().starts_with("key 1: column `v`"), "{path}");
    }
    for (ty, path, value) in [(Type::Int, "list.0.a", "1"), (Type::Int, "no.such", "null"), (Type::Numeric, "m", "100")]
    {
        assert_eq!(read(ty, path).unwrap(), [format!(r#"{{"v":{value}}}"#)]);
    }
}

#[test]
fn documents_at_the_servers_limits() {
    let sized = |id, bytes: usize| format!(r#"{{"_id":{id},"a":"{}"}}"#, "x".repeat(bytes - 22));
    let nested = |id, depth: usize| format!(r#"{{"_id":{id},"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let texts = [sized(1, 16 << 20), sized(2, (16 << 20) + 1), nested(3, 180), nested(4, 181), "[5]".to_owned()];
    for server in BOTH {
        let (scratch, rejects) = (Scratch::new(server), Collect::default());
        copy(documents(&texts).block(9), scratch.writer(), &rejects);
        assert_eq!(rejects.lines().len(), 3, "{:?}", rejects.lines());
        assert!(read_reopening(&scratch.reader(), 1).unwrap() == [&*texts[0], &texts[2]]);
    }
}
