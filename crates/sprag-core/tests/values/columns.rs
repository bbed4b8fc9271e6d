use sprag_core::column::{Column, ColumnBuilder, ColumnView, Columns, Grid, Type, Value, write_json_string};

/// The text form of what `text` is read as, by way of a single push.
fn pushed(column: &Column, text: &str) -> Result<String, String> {
    let mut builder = ColumnBuilder::new("v", column, 1).unwrap();
    builder.push_text(text.as_bytes()).map_err(|error| error.to_string())?;
    Ok(ColumnView::new(column.ty, &builder.finish().unwrap()).unwrap().value(0).to_string())
}

/// The same by way of a grid, which has loops of its own.
fn gridded(column: &Column, text: &str, by_hand: bool) -> Result<String, String> {
    let mut grid = Grid::new(text, 1, 1);
    grid.push_text(0..text.len());
    grid.end_row(Ok(())).unwrap();
    let columns: Columns = [("v", column.clone())].into_iter().collect();
    let (batch, refused) = grid.finish(&columns, &[0], by_hand).unwrap();
    match refused.first() {
        Some(refusal) => Err(refusal.error.to_string()),
        None => Ok(ColumnView::all(&batch).unwrap()[0].value(0).to_string()),
    }
}

fn any_size(random: &mut fastrand::Rng, bits: u32) -> i128 {
    random.i128(..) >> random.u32(128 - bits..128)
}

#[test]
fn numbers_are_written_as_the_standard_library_does_and_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let integer = any_size(&mut random, 64) as i64;
        assert_eq!(Value::Int(integer).to_string(), integer.to_string());
        assert_eq!(gridded(&Type::BigInt.into(), &integer.to_string(), false), Ok(integer.to_string()));

        let (units, scale) = (any_size(&mut random, 126), random.u8(1..=20));
        let (one, sign) = (10u128.pow(scale.into()), if units < 0 { "-" } else { "" });
        let text = format!("{sign}{}.{:02$}", units.unsigned_abs() / one, units.unsigned_abs() % one, scale.into());
        assert_eq!(Value::Decimal(units, scale).to_string(), text);
        assert_eq!(gridded(&Type::Decimal(38, scale).into(), &text, false), Ok(text));
    }
}

#[test]
fn times_agree_with_chrono() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..10_000 {
        let seconds = random.i64(-62_000_000_000..253_000_000_000);
        let text = chrono::DateTime::from_timestamp(seconds, 0).unwrap().naive_utc().to_string();
        assert_eq!(Value::Timestamp(seconds * 1_000_000).to_string(), text);
        assert_eq!(gridded(&Type::Timestamp.into(), &text, false).as_ref(), Ok(&text));
        assert_eq!(gridded(&Type::Date.into(), &text[..10], false).unwrap(), text[..10]);
    }
}

#[test]
fn the_fast_loops_agree_with_single_pushes_on_damaged_text() {
    let mut random = fastrand::Rng::with_seed(3);
    let samples = [
        (Type::Int, "2147483647"),
        (Type::BigInt, "-922337203685477580"),
        (Type::Decimal(6, 2), "1234.50"),
        (Type::Date, "2024-02-29"),
        (Type::Timestamp, "2024-02-29 23:59:59"),
    ];
    for (ty, sample) in samples {
        for _ in 0..4000 {
            let mut text = sample.to_owned();
            let (at, new) =
                (random.usize(..text.len()), random.choice(["", "0", "6", "99", ".", "-", "+", " ", "e", "T"]));
            text.replace_range(at..(at + random.usize(..3)).min(text.len()), new.unwrap());
            assert_eq!(gridded(&ty.into(), &text, false), pushed(&ty.into(), &text), "{ty} {text:?}");
        }
    }
}

#[test]
fn nothing_is_rounded_wrapped_or_cut() {
    for (ty, text) in [
        (Type::Int, "2147483648"),
        (Type::Int, "1.5"),
        (Type::BigInt, "9223372036854775808"),
        (Type::Decimal(4, 2), "100"),
        (Type::Decimal(4, 2), "1.005"),
        (Type::Double, "1e999"),
        (Type::Date, "2023-02-29"),
        (Type::Date, "2024-01-01 10:00"),
        (Type::Timestamp, "2024-01-01 10:00:00.1234567"),
    ] {
        assert!(gridded(&ty.into(), text, true).is_err(), "{ty} {text}");
    }
}

#[test]
fn marks_in_numbers_are_read_only_as_declared() {
    let marked = |format: &str| Column { format: Some(format.into()), ..Type::Decimal(12, 2).into() };
    for (format, text) in
        [("1.234,56", "-1.234.567,5"), ("1 234,56", "-1\u{a0}234 567,50"), ("1,234.56", "-1,234,567.5")]
    {
        assert_eq!(gridded(&marked(format), text, true).unwrap(), "-1234567.50");
    }
    for (format, text) in [("1.234,56", "12.50"), ("1234,56", "1.5"), ("1,234.56", "12,50"), ("1,234.56", "0,500")] {
        assert!(gridded(&marked(format), text, true).is_err(), "{format} {text}");
    }
    assert!(gridded(&Type::Decimal(12, 2).into(), "12,50", true).unwrap_err().contains("`format`"));
    assert!(gridded(&Type::Int.into(), "1.000", true).unwrap_err().contains("thousands mark"));
}

#[test]
fn strings_are_escaped_as_serde_json_does() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..5000 {
        let letter = |_| if random.u8(..8) == 0 { random.char('\0'..='\u{100}') } else { 'a' };
        let text: String = (0..70).map(letter).collect();
        let mut json = Vec::new();
        write_json_string(&text, &mut json);
        assert_eq!(json, serde_json::to_vec(&text).unwrap());
    }
}
