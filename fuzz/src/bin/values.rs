//! Text as a value of each type. What is read must print as text that reads as the same.
#![no_main]

use sprag_core::column::{Column, ColumnBuilder, ColumnView, Scalar, Type, Value};

const COLUMNS: [(&str, Option<&str>); 18] = [
    ("bool", None),
    ("int", None),
    ("bigint", None),
    ("double", None),
    ("decimal(38,10)", None),
    ("decimal(5,2)", None),
    ("decimal(12,2)", Some("1.234,56")),
    ("numeric", None),
    ("date", None),
    ("date", Some("%d.%m.%Y")),
    ("time", None),
    ("timestamp", None),
    ("timestamptz", None),
    ("timestamptz", Some("%s")),
    ("uuid", None),
    ("bytes", None),
    ("bytes", Some("base64")),
    ("json", None),
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let ((ty, format), text) = sprag_fuzz::choose(&COLUMNS, data);
    let Ok(text) = str::from_utf8(text) else { return };
    let (ty, _): (Type, _) = (ty.parse().unwrap(), text.parse::<Type>());
    let column = Column { format: format.map(String::from), zone: Some("Europe/Berlin".into()), ..ty.into() };
    let mut builder = ColumnBuilder::new("value", &column, 1).unwrap();
    if builder.push_text(text.as_bytes()).is_ok() {
        let array = builder.finish().unwrap();
        let printed = ColumnView::new(ty, &array).unwrap().value(0).to_string();
        assert_eq!(Scalar::new(ty, Value::Text(&printed)).unwrap().to_string(), printed, "{text:?} as {ty}");
    }
});
