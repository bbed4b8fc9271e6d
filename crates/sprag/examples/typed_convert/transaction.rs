//! The structs and the work on each item. The benchmark builds its Rust peer from this file too.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Transaction {
    id: i64,
    account: String,
    name: String,
    amount: Decimal,
    currency: String,
    booked_at: String,
    status: String,
    memo: String,
}

#[derive(Serialize, Deserialize)]
pub struct Taxed {
    id: i64,
    account: String,
    name: String,
    amount: Decimal,
    currency: String,
    booked_at: String,
    status: String,
    memo: String,
    gross: Decimal,
    account_key: String,
}

impl Transaction {
    pub fn stands(&self) -> bool {
        self.status != "CANCELLED"
    }

    pub fn taxed(self) -> Taxed {
        let Self { id, account, name, amount, currency, booked_at, status, memo } = self;
        let gross = amount * Decimal::new(120, 2);
        let account_key = [currency.as_str(), account.as_str()].concat();
        Taxed { id, account, name, amount, currency, booked_at, status, memo, gross, account_key }
    }
}
