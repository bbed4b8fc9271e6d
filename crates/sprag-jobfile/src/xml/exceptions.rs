//! Java's exception classes as sprag's error classes.

use super::artifact::simple_name;

/// Classes of ours, and the Java classes that stand for them.
const KNOWN: [(&[&str], &[&str]); 7] = [
    (
        &["any"],
        &[
            "java.lang.Throwable",
            "java.lang.Exception",
            "java.lang.RuntimeException",
            "jakarta.batch.operations.BatchRuntimeException",
        ],
    ),
    (
        &["bad_record.read", "bad_record.process"],
        &[
            "java.lang.IllegalArgumentException",
            "java.lang.NumberFormatException",
            "java.text.ParseException",
            "java.time.DateTimeException",
            "java.time.format.DateTimeParseException",
            "jakarta.validation.ConstraintViolationException",
            "jakarta.validation.ValidationException",
        ],
    ),
    (
        &["bad_record.read"],
        &[
            "java.nio.charset.CharacterCodingException",
            "java.nio.charset.MalformedInputException",
            "org.supercsv.exception.SuperCsvException",
            "org.supercsv.exception.SuperCsvCellProcessorException",
            "org.supercsv.exception.SuperCsvConstraintViolationException",
            "com.fasterxml.jackson.core.JsonParseException",
            "com.fasterxml.jackson.core.JsonProcessingException",
            "com.fasterxml.jackson.databind.JsonMappingException",
        ],
    ),
    (&["bad_record.process"], &["java.lang.ArithmeticException"]),
    (
        &["bad_record.write"],
        &[
            "java.sql.BatchUpdateException",
            "java.sql.DataTruncation",
            "java.sql.SQLDataException",
            "java.sql.SQLIntegrityConstraintViolationException",
            "java.sql.SQLNonTransientException",
            "com.mongodb.DuplicateKeyException",
            "com.mongodb.MongoBulkWriteException",
            "com.mongodb.MongoWriteException",
            "com.datastax.driver.core.exceptions.InvalidQueryException",
        ],
    ),
    (
        &["bad_record.write", "passing"],
        &[
            "java.sql.SQLException",
            "org.postgresql.util.PSQLException",
            "jakarta.persistence.PersistenceException",
            "com.mongodb.MongoException",
            "com.datastax.driver.core.exceptions.DriverException",
        ],
    ),
    (
        &["passing"],
        &[
            "java.io.IOException",
            "java.net.ConnectException",
            "java.net.SocketException",
            "java.net.SocketTimeoutException",
            "java.sql.SQLRecoverableException",
            "java.sql.SQLTimeoutException",
            "java.sql.SQLTransactionRollbackException",
            "java.sql.SQLTransientConnectionException",
            "java.sql.SQLTransientException",
            "java.util.concurrent.TimeoutException",
        ],
    ),
];

/// The error classes that a `class` attribute means: its full and simple name, and what is known of it.
pub(super) fn classes(name: &str) -> Vec<String> {
    let current = name.strip_prefix("javax.").map_or_else(|| name.to_owned(), |rest| format!("jakarta.{rest}"));
    let known = KNOWN.iter().filter(|(_, java)| java.contains(&current.as_str())).flat_map(|(ours, _)| *ours);
    [name, simple_name(name)].into_iter().chain(known.copied()).map(str::to_owned).collect()
}
