//! Reads JSON more strictly than serde_json does, and compares it as a client with floats would.

use serde_json::Value;

/// It has to be UTF-8, and have no key twice in an object.
pub fn parse(json: &[u8]) -> Value {
    let text = str::from_utf8(json).expect("JSON is UTF-8");
    let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"));
    assert_eq!(n_keys(&value), n_colons(json), "a key comes twice: {text}");
    value
}

fn n_keys(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(n_keys).sum(),
        Value::Object(fields) => fields.len() + fields.values().map(n_keys).sum::<usize>(),
        _ => 0,
    }
}

/// Those outside strings.
fn n_colons(json: &[u8]) -> usize {
    let (mut bytes, mut is_in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b':' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Floats have to read back as the same f32, but a probability is computed and so only near.
pub fn check_same(found: &Value, wanted: &Value, key: &str) {
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) => {
            assert_eq!(found.len(), wanted.len(), "the length of {key:?}");
            found
                .iter()
                .zip(wanted)
                .for_each(|(found, wanted)| check_same(found, wanted, key));
        }
        (Value::Object(found), Value::Object(wanted)) => {
            assert!(
                found.keys().eq(wanted.keys()),
                "{found:?} is not {wanted:?}"
            );
            found
                .iter()
                .for_each(|(key, found)| check_same(found, &wanted[key], key));
        }
        (Value::Number(found), Value::Number(wanted)) if wanted.is_f64() => {
            let [found, wanted] = [found, wanted].map(|number| number.as_f64().unwrap() as f32);
            let slack = if key == "prob" {
                1e-6 * wanted.abs() + 1e-44
            } else {
                0.0
            };
            assert!(
                (found - wanted).abs() <= slack,
                "{key:?} is {found}, not {wanted}"
            );
        }
        _ => assert_eq!(found, wanted, "under {key:?}"),
    }
}
