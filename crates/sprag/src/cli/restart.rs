//! The parameters of a restart: those of the execution, under the new ones.

use sprag_core::secrets::MASK;

use crate::{Error, Execution, Result};

/// Passwords are not stored, so a parameter that held one comes from this process's own environment.
pub(super) fn inherit(execution: &Execution, mut params: Vec<(String, String)>) -> Result<Vec<(String, String)>> {
    for (name, stored) in &execution.params {
        if params.iter().any(|(given, _)| given == name) {
            continue;
        }
        let variable =
            format!("SPRAG_PARAM_{}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let value = match std::env::var(&variable) {
            _ if !stored.contains(MASK) => stored.clone(),
            Ok(value) => value,
            Err(_) if stored.starts_with("postgres") && std::env::var_os("PGPASSWORD").is_some() => {
                stored.replacen(&format!(":{MASK}@"), "@", 1)
            }
            Err(_) => {
                return Err(Error::bad_job(format!("the parameter `{name}` held a password, which was not stored"))
                    .with_cure(format!("add {name}=VALUE to the command, or set {variable}")));
            }
        };
        params.push((name.clone(), value));
    }
    Ok(params)
}
