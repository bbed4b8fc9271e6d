//! Random expressions over every type, with extreme values.

use fastrand::Rng;
use sprag_core::ErrorKind;
use sprag_expr::Select;

use crate::{apply, batch, each_row};

const COLUMNS: [&str; 15] = [
    "t text",
    "flag bool",
    "i int",
    "b bigint",
    "x double",
    "d decimal(12,2)",
    "w decimal(38,20)",
    "n numeric",
    "day date",
    "clock time",
    "ts timestamp",
    "tz timestamptz",
    "u uuid",
    "raw bytes",
    "j json",
];

const ROWS: [&str; 5] = [
    r"12|true|2|3|1.5|10.00|0.5|2.50|2024-02-29|10:00|2024-03-31 02:30|2024-01-01 00:00Z|U|\x01|7",
    r"|false|0|0|0|0|0|0|1970-01-01|00:00|1970-01-01|1970-01-01 00:00Z|U|\x|null",
    r"é(%\|true|2147483647|9223372036854775807|1e308|9999999999.99|999999999999999999.9|NaN|+262142-12-31|23:59:59.999999|+262142-12-31 23:59|9999-12-31 23:59Z|U|\xff|[]",
    r"2024-01-01|true|-2147483648|-9223372036854775808|NaN|-0.01|-1e-20|-1e60|-262143-01-01|12:00|0001-01-01|-262143-01-01 00:00Z|U|\x00|{}",
    "NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
];

const LEAVES: &str = "t flag i b x d w n day clock ts tz u raw j NULL 0 1 -3 2.50 '' 'a' '5' true now()";

const FORMS: &str = "_ + _; _ - _; _ * _; _ / _; _ % _; -_; _ || _; _ = _; _ < _; _ AND _; _ OR _; NOT _; _ IS NULL;
    _ IS DISTINCT FROM _; _ IN (_, _); _ BETWEEN _ AND _; _ LIKE _; _ ~ _; CASE WHEN _ > _ THEN _ ELSE _ END;
    CASE _ WHEN _ THEN _ END; coalesce(_, _); nullif(_, _); greatest(_, _); round(_, 1); ceil(_); trunc(_, -38);
    div(_, _); abs(_); sign(_); power(_, _); _::text; _::int; _::double; _::decimal(5,1); _::numeric; _::date;
    _::time; _::timestamp; _::json; _::bool; TRY_CAST(_ AS bigint); _ + INTERVAL '1 month' * _; make_date(_, _, _);
    _ AT TIME ZONE 'Europe/Berlin'; extract(year FROM _); extract(epoch FROM _); date_trunc('week', _);
    date_trunc('year', _); from_unixtime(_); to_char(_, '%Y %H'); to_char(ts, _); to_date(_, '%Y-%m-%d');
    left(_, _); right(_, _); substr(_, _); substr(_, _, _); lpad(_, _, _); repeat(_, _); split_part(_, _, _);
    overlay(_ PLACING _ FROM _); overlay(_ PLACING _ FROM _ FOR _); concat(_, _); concat_ws(_, _, _); trim(_, _); replace(_, _, _); translate(_, _, _);
    chr(_); ascii(_); strpos(_, _); contains(_, _); starts_with(_, _); regexp_replace(_, _, _); decode(_, 'hex');
    encode(_, 'base64')";

fn expression(random: &mut Rng, depth: u32) -> String {
    let choices: Vec<_> = if depth == 0 { LEAVES.split(' ').collect() } else { FORMS.split(';').collect() };
    let mut text = String::new();
    for character in choices[random.usize(..choices.len())].trim().chars() {
        if character == '_' && !text.ends_with(char::is_alphabetic) {
            let inner = random.u32(..depth);
            text += &format!("({})", expression(random, inner));
        } else {
            text.push(character);
        }
    }
    text
}

#[test]
fn a_rows_result_does_not_depend_on_its_neighbours() {
    let input = batch(&COLUMNS, &ROWS.map(|row| row.replace("|U|", &format!("|{}|", "a".repeat(32)))));
    let mut random = Rng::with_seed(11);
    let mut checked = 0;
    for _ in 0..1500 {
        let text = expression(&mut random, 2);
        let select = Select::named([("x", &text)]);
        match apply(&select, &input) {
            Err(error) if error.kind() == ErrorKind::BadJob => {}
            // Only a guard can hide a part that is wrong in itself until the step runs.
            Err(error) => {
                assert!(["CASE", "coalesce", "AND", "OR"].iter().any(|guard| text.contains(guard)), "{error}")
            }
            Ok(_) => {
                let alone: Vec<_> = (0..ROWS.len()).flat_map(|row| each_row(&text, &input.slice(row, 1))).collect();
                assert_eq!(each_row(&text, &input), alone, "{text}");
                checked += 1;
            }
        }
    }
    assert!(checked > 400, "{checked}");
}
