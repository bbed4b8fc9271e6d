use serde_json::{Value, json};
use sprag_testkit::{Harness, Job, Step, check_writer};

use crate::support::{names_in, read_all, reader, writer};

#[test]
fn rolled_and_compressed_writers_conform() {
    for (kind, name, per_file) in
        [("csv", "out.csv.gz", Some(3)), ("json", "out.zst", Some(1)), ("json", "out.gz", None)]
    {
        let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
        check_writer(|| {
            count += 1;
            let folder = folder.path().join(count.to_string());
            let (path, written) =
                (folder.join(name), reader(kind, &folder.join("*"), json!({"columns": {"id": "int"}})));
            let id = |row: &String| row.parse::<Value>().unwrap()["id"].as_i64().unwrap();
            (
                move || writer(kind, &path, json!({"records_per_file": per_file})),
                move || read_all(&written).unwrap().rows.iter().map(id).collect(),
            )
        });
    }
}

#[test]
fn no_file_of_an_earlier_run_is_left_and_no_other_is_touched() {
    let harness = Harness::new();
    let (folder, kept) = (harness.path("out"), ["a.csv", "a.part-00003.csv.bak", "a.part-7.csv", "b.part-00003.csv"]);
    std::fs::create_dir(&folder).unwrap();
    kept.iter()
        .chain(&["a.part-00001.csv", "a.part-00009.csv"])
        .for_each(|name| drop(harness.file(&format!("out/{name}"), "old")));
    let input = reader("csv", &harness.file("in", "id\n1\n2\n3\n"), json!({}));
    let output = writer("csv", &folder.join("a.csv"), json!({"records_per_file": 2}));
    harness.complete(&Job::new("roll").step(Step::chunks("roll", input, output)));
    let new: Vec<_> = names_in(&folder).into_iter().filter(|name| !kept.contains(&name.as_str())).collect();
    assert_eq!(new, ["a.part-00001.csv", "a.part-00002.csv"]);
    assert_eq!(
        new.iter().map(|name| std::fs::read_to_string(folder.join(name)).unwrap()).collect::<Vec<_>>(),
        ["id\n1\n2\n", "id\n3\n"]
    );
    assert_eq!(names_in(&folder).len(), 6);
}
