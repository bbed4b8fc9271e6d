//! iBATIS and MyBatis mapper files. Bytes from 128 on stand for whole tags and markers.
#![no_main]
#![allow(dead_code, reason = "only a part of each module is under test")]

#[path = "../../../crates/sprag-sql/src/mapper.rs"]
mod mapper;
#[path = "../../../crates/sprag-sql/src/text/setting.rs"]
mod text;

use sprag_fuzz::{choose, file, spell};

const WORDS: &str = r#"#{|${|}|#|$|:|,jdbcType=|a.b|é|<include refid="f"/>|<include refid="n.f"/>|<![CDATA[<]]>|<if/>|</sql><sql id="g">|</sql><resultMap id="r" extends="r"/><sql id="h">"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (root, data) = choose(&["mapper", "sqlMap"], data);
    let (result, data) = choose(&["", r#"resultMap="r""#, r#"resultType="long""#], data);
    let select = format!(r#"<select id="s" {result}><include refid="f"/></select>"#);
    let content = format!(r#"<{root} namespace="n"><sql id="f">{}</sql>{select}</{root}>"#, spell(WORDS, data));
    let _ = mapper::Statement::of(&"s".into(), Some(&file("mapper.xml", content.as_bytes()).into()));
});
