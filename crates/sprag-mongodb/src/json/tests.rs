use bson::spec::BinarySubtype;
use bson::{Binary, Bson, Decimal128, Document, RawDocumentBuf, doc};

use super::{parse_document, to_text};

fn parse(json: &str) -> sprag_core::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    parse_document(json, &mut bytes).map(|()| bytes)
}

fn value(json: &str) -> sprag_core::Result<Bson> {
    Ok(Document::from_reader(&parse(&format!(r#"{{"v":{json}}}"#))?[..]).unwrap().remove("v").unwrap())
}

fn decimal(text: &str) -> Bson {
    Bson::Decimal128(text.parse().unwrap())
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces = ["$oid", "$date", "a", "\"", "\\", "\n", "é", "😀", ".", "$"];
    (0..random.usize(0..3)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_document(random: &mut fastrand::Rng, depth: usize) -> Document {
    (0..random.usize(0..5)).map(|_| (random_text(random), random_value(random, depth))).collect()
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Bson {
    let long = random.i64(..) >> random.u32(0..64);
    match random.u8(..if depth == 0 { 14 } else { 17 }) {
        0 => Some(f64::from_bits(random.u64(..))).filter(|double| !double.is_nan()).unwrap_or(f64::NAN).into(),
        1 => (long as f64).into(),
        2 => (long as i32).into(),
        3 => long.into(),
        4 => decimal(&format!("{long}E{}", random.i32(-45..5))),
        5 => bson::DateTime::from_millis(long).into(),
        6 => format!("{}\0", random_text(random)).into(),
        7 => Binary { subtype: BinarySubtype::from(random.u8(..)), bytes: random_text(random).into_bytes() }.into(),
        8 => bson::oid::ObjectId::from_bytes(std::array::from_fn(|_| random.u8(..))).into(),
        9 => bson::Timestamp { time: random.u32(..), increment: random.u32(..) }.into(),
        10 => {
            bson::Regex { pattern: random_text(random).try_into().unwrap(), options: "im".try_into().unwrap() }.into()
        }
        11 => Bson::Symbol(random_text(random)),
        12 => Bson::JavaScriptCode(random_text(random)),
        13 => {
            let all = [Bson::Null, Bson::MinKey, Bson::MaxKey, Bson::Undefined, true.into(), (-0.0).into()];
            random.choice(all.into_iter().chain([decimal("-0.00"), decimal("NaN")]).collect::<Vec<_>>()).unwrap()
        }
        14 => random_document(random, depth - 1).into(),
        15 => (0..random.usize(0..12)).map(|_| random_value(random, depth - 1)).collect(),
        _ => bson::JavaScriptCodeWithScope { code: random_text(random), scope: random_document(random, 0) }.into(),
    }
}

#[test]
fn any_document_comes_back_byte_for_byte() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..5000 {
        let document = RawDocumentBuf::try_from(random_document(&mut random, 3)).unwrap();
        let json = to_text(&document).unwrap();
        serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
        assert_eq!(parse(&json).unwrap(), document.as_bytes(), "{json}");
    }
}

#[test]
fn damaged_text_gives_valid_bson_or_an_error() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..5000 {
        let document = RawDocumentBuf::try_from(random_document(&mut random, 2)).unwrap();
        let mut letters: Vec<char> = to_text(&document).unwrap().chars().collect();
        letters.remove(random.usize(..letters.len()));
        match parse(&String::from_iter(letters)) {
            Ok(bytes) => drop(to_text(crate::raw::view(&bytes).unwrap()).unwrap()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 2500, "{refused}");
}

#[test]
fn only_what_needs_a_wrapper_has_one() {
    let document = doc! {"i": 1, "l": 1i64, "big": 9_007_199_254_740_993i64, "d": 1.0, "m": decimal("0.10"),
    "t": bson::DateTime::from_millis(1500)};
    let json = to_text(&RawDocumentBuf::try_from(document).unwrap()).unwrap();
    let start = r#"{"i":1,"l":{"$numberLong":"1"},"big":9007199254740993,"d":1.0,"m":{"$numberDecimal":"0.10"},"#;
    assert!(json.starts_with(&format!(r#"{start}"t":{{"$date":"1970-01-01T00:00:01.5"#)), "{json}");
}

#[test]
fn no_number_is_rounded() {
    assert_eq!(value("12.50").unwrap(), Bson::Double(12.5));
    assert_eq!(value("1.2345678901234567E+06").unwrap(), Bson::Double(1_234_567.890_123_456_7));
    for text in ["9007199254740993.0", "0.1234567890123456789", "18446744073709551616", "1e400", "1e-400"] {
        assert_eq!(value(text).unwrap(), Bson::Decimal128(text.parse::<Decimal128>().unwrap()));
    }
    let error = value("1.2345678901234567890123456789012345").unwrap_err();
    assert!(error.to_string().contains("field `v`") && error.to_string().contains("34"), "{error}");
}

#[test]
fn what_bson_cannot_hold_is_refused() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    for json in [
        r#"{"$date":"2024-01-01T00:00:00.0001Z"}"#,
        r#"{"$date":"2024-01-01T00:00:00.000000001Z"}"#,
        r#"{"$date":"2024-01-01T00:00:00"}"#,
        r#"{"$oid":"abc"}"#,
        r#"{"$numberInt":"3000000000"}"#,
        r#"{"$numberLong":"1","more":2}"#,
        r#"{"a\u0000":1}"#,
        r#""\ud800""#,
        &deep,
    ] {
        assert_eq!(value(json).unwrap_err().kind(), sprag_core::ErrorKind::BadRecord, "{json:.60}");
    }
}

#[test]
fn older_spellings_are_read() {
    let time = Bson::from(bson::DateTime::from_millis(1000));
    assert_eq!(value(r#"{"$date":1000}"#).unwrap(), time);
    assert_eq!(value(r#"{ "$date" : "1970-01-01T01:00:01.000+0100" }"#).unwrap(), time);
    let binary = Binary { subtype: BinarySubtype::Generic, bytes: vec![1] };
    assert_eq!(value(r#"{"$binary":"AQ==","$type":"00"}"#).unwrap(), binary.into());
}
