use sprag_core::column::Value;

use crate::{assert_rows, batch, cases, constant, each_row, show};

#[test]
fn results_have_the_stated_types() {
    let table = "
        1.20 => decimal(3,2) 1.20
        0.1 + 0.2 => decimal(2,1) 0.3
        1e3 => bigint 1000
        -9223372036854775808 => bigint -9223372036854775808
        9223372036854775808 => decimal(19,0) 9223372036854775808
        1e40 + 1 => numeric 10000000000000000000000000000000000000001
        10.00::decimal(12,2) * 1.20 => decimal(15,4) 12.0000
        1e-20 * 1e-20 => numeric 0.0000000000000000000000000000000000000001
        2::int * 3::int => int 6
        7 / 2 => numeric 3.5
        10.00 / 4 => numeric 2.50
        1 / 3 * 3 => numeric 1
        div(-7, 2) => bigint -3
        -7 % 2 => bigint -1
        round(2 / 3, 2) => decimal(4,2) 0.67
        round(9.995, 2) => decimal(4,2) 10.00
        round(1250, -2) => bigint 1300
        round_even(0.125, 2) => decimal(3,2) 0.12
        floor(-1.5) => decimal(2,0) -2
        ceil(1.01, 1) => decimal(3,1) 1.1
        round(2.675::double, 2) => double 2.68
        (1 / 3)::double => double 0.3333333333333333
        sqrt(2.25) + power(2, 3) => double 9.5
        '5' + 1 => bigint 6
        NULL + 1 => bigint NULL
        coalesce(NULL::date, NULL) => date NULL
        NULL => text NULL
        sign(-1 / 3) => bigint -1
        greatest(1, NULL, 2.5) => decimal(2,1) 2.5";
    for (expression, wanted) in cases(table) {
        let value = constant(expression).unwrap();
        assert_eq!(format!("{} {}", value.ty(), show(value.value())), wanted, "{expression}");
    }
}

#[test]
fn overflow_rejects_its_own_row() {
    let nines = "9".repeat(38);
    let rows = [format!("2147483647|9223372036854775807|{nines}"), "-2147483648|-9223372036854775808|-2".into()];
    let input = batch(&["i int", "b bigint", "d decimal(38,0)"], &[&rows[0], &rows[1], "3|3|3", "NULL|NULL|NULL"]);
    assert_rows(
        &input,
        "
        i * i => !|!|9|NULL
        i + 1 => 2147483648|-2147483647|4|NULL
        -i => -2147483647|!|-3|NULL
        b + 1 => !|-9223372036854775807|4|NULL
        abs(b) => 9223372036854775807|!|3|NULL
        div(b, -1) => -9223372036854775807|!|-3|NULL
        b % -1 => 0|0|0|NULL
        d + 1 => !|-1|4|NULL
        d * d => !|4|9|NULL
        d * 1.0 => !|-2.0|3.0|NULL
        d > 0.5 => true|false|true|NULL
        d::numeric + 1 => 100000000000000000000000000000000000000|-1|4|NULL
        CAST(b AS int) => !|!|3|NULL
        CAST(i AS decimal(5,2)) => !|!|3.00|NULL
        b = 9223372036854775806::double => !|!|false|NULL
        i::double * 1e300 => !|!|3e300|NULL",
    );
}

#[test]
fn nothing_is_rounded_unasked() {
    let input = batch(&["a decimal(12,2)", "n int"], &["10.00|3", "10.01|4", "-0.05|0", "NULL|0"]);
    assert_rows(
        &input,
        "
        a / n => !|2.5025|!|NULL
        a / 100 => 0.1000|0.1001|-0.0005|NULL
        n / 2 => 1.5|2.0|0.0|0.0
        round(a / n * 100, 1) => 333.3|250.3|!|NULL
        round(abs(-a / n), 1) => 3.3|2.5|!|NULL
        round(CASE WHEN n = 0 THEN 0 ELSE a / n END, 2) => 3.33|2.50|0.00|0.00
        round(coalesce(a / nullif(n, 0), a, 1 / 3), 2) => 3.33|2.50|-0.05|0.33
        a / n IS NULL => false|false|!|true
        a / n > 3.33 => true|false|!|NULL
        a / -n BETWEEN -3.34 AND -3.33 => true|false|!|NULL
        a / (1 / n) => 30.00|40.04|!|!
        a / nullif(n, 0) < 3 => false|true|NULL|NULL
        CAST(a AS decimal(12,1)) => 10.0|!|!|NULL
        CAST(a AS int) => 10|!|!|NULL
        TRY_CAST(a AS int) => 10|NULL|NULL|NULL
        TRY_CAST(12 / n AS int) => 4|3|!|!",
    );
}

#[test]
fn text_meets_a_number_as_an_exact_number() {
    let input = batch(&["t text", "n bigint"], &["10|9", "9007199254740993|9007199254740992", "1.50|2", "n/a|1"]);
    assert_rows(
        &input,
        "
        t > n => true|true|false|!
        t > 9 => true|true|false|!
        t IN (1.5, 10) => true|false|true|!
        t BETWEEN 2 AND 100 => true|false|false|!
        t * 2 => 20|18014398509481986|3.00|!
        n < '10' => true|false|true|true
        CASE t WHEN 1.5 THEN 'y' ELSE 'n' END => n|n|y|!",
    );
}

#[test]
fn numerics_are_exact_at_any_size() {
    let input = batch(&["n numeric"], &["1e-45", "-12345678901234567890123456789012345678901.5", "NaN", "2.50"]);
    assert_rows(
        &input,
        "
        n > 0 => true|false|true|true
        n = 2.5 => false|false|false|true
        n < -9 => false|true|false|false
        round(n * 2) => 0|-24691357802469135780246913578024691357803|!|5
        n::decimal(5,1) => !|!|!|2.5",
    );
}

#[test]
fn doubles_compare_as_numbers() {
    let input = batch(&["x double"], &["-0.0", "0.1", "NaN"]);
    assert_rows(&input, "x = 0 => true|false|false \n x = 0.1 => false|true|false \n 1 / x => !|10.0|NaN");
}

/// Decimals take the 128-bit path and numerics the other; `i128` itself checks sums and products.
#[test]
fn decimals_and_numerics_agree() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut number = || {
        let limit = 10i128.pow(random.u32(0..=18));
        random.i128(1 - limit..limit)
    };
    let pairs: Vec<_> = (0..1500).map(|_| (number(), number())).collect();
    let rows: Vec<_> =
        pairs.iter().map(|(a, b)| format!("{}|{}", Value::Decimal(*a, 2), Value::Decimal(*b, 5))).collect();
    let decimals = batch(&["a decimal(18,2)", "b decimal(18,5)"], &rows);
    let numerics = batch(&["a numeric", "b numeric"], &rows);
    let expect = |units: fn(i128, i128) -> i128, scale| -> Vec<_> {
        pairs.iter().map(|(a, b)| Value::Decimal(units(*a, *b), scale).to_string()).collect()
    };
    assert_eq!(each_row("a * b", &decimals), expect(|a, b| a * b, 7));
    assert_eq!(each_row("a - b", &decimals), expect(|a, b| a * 1000 - b, 5));
    assert_eq!(each_row("floor(a, 1)", &decimals), expect(|a, _| a.div_euclid(10), 1));
    let rounded =
        ["round", "round_even", "trunc", "floor", "ceil"].map(|f| [format!("{f}(a / b, 3)"), format!("{f}(a, 1)")]);
    let others = ["a + b", "a * b", "a % b", "a < b", "a = -b", "round(a / b, -2)", "a / b > 1"];
    for expression in rounded.iter().flatten().map(String::as_str).chain(others) {
        assert_eq!(each_row(expression, &decimals), each_row(expression, &numerics), "{expression}");
    }
}
