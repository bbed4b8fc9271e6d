use sprag_core::Rows;
use sprag_core::column::{BatchBuilder, Column, Columns, Type};
use sprag_core::document::{Projection, check};

fn columns() -> Columns {
    let city = Column { path: Some("at.city".into()), ..Column::default() };
    [("id", Type::BigInt.into()), ("name", Type::Text.into()), ("city", city)].into_iter().collect()
}

fn project(projection: &Projection, document: &str) -> Result<String, String> {
    let mut builder = BatchBuilder::new(&columns(), 1).unwrap();
    projection.push(document, &mut builder).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(builder.finish().unwrap().show().unwrap()).unwrap().trim().to_owned())
}

#[test]
fn the_scanner_agrees_with_serde_json_on_damaged_documents() {
    let sample =
        r#"{"id":-10,"x":[0,1.5e+3,true,false,null,{},[]], "name":"a\"\\\u00e9\ud83d\ude00\n","at":{"city":"Bern"}}"#;
    let (mut random, projection) = (fastrand::Rng::with_seed(5), Projection::new(&columns()));
    let mut projected = 0;
    for _ in 0..30_000 {
        let mut text = sample.to_owned();
        let at = random.usize(..text.len());
        let new = random.choice(["", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", ".", "e", " ", "\n", "u"]).unwrap();
        text.replace_range(at..(at + random.usize(..3)).min(text.len()), new);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        // What follows the range must not count.
        assert_eq!(check(format!("{text}\"}}").as_bytes(), 0..text.len()).is_ok(), is_json, "{text}");
        let Ok(row) = project(&projection, &text) else { continue };
        assert!(is_json, "{text}");
        if let Ok(whole) = text.parse::<serde_json::Value>() {
            let row: serde_json::Value = row.parse().unwrap();
            assert_eq!((&row["name"], &row["city"]), (&whole["name"], &whole["at"]["city"]), "{text}");
            projected += 1;
        }
    }
    assert!(projected > 3000);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert!(check(deep.as_bytes(), 0..deep.len()).unwrap_err().cause().contains("nested more than 256"));
}

#[test]
fn a_key_that_stands_twice_is_refused() {
    assert!(project(&Projection::new(&columns()), r#"{"id":1,"i\u0064":2}"#).unwrap_err().contains("stands twice"));
}

#[test]
fn loose_keys_yield_to_exact_ones() {
    let loose = Projection::new(&columns()).with_loose_keys();
    let document = r#"{"_id":9,"Name":"no","name":"yes","AT":{"City":"Bern"}}"#;
    assert_eq!(project(&loose, document).unwrap(), r#"{"id":null,"name":"yes","city":"Bern"}"#);
    assert_eq!(project(&Projection::new(&columns()), document).unwrap(), r#"{"id":null,"name":"yes","city":null}"#);
}
