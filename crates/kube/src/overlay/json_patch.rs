//! JSON Patch (RFC 6902) as Kubernetes has it, where a test for null passes if the field is absent.

use serde_json::Value;

/// `None` if an operation is malformed or fails.
pub(super) fn apply(mut target: Value, operations: &Value) -> Option<Value> {
    for operation in operations.as_array()? {
        let (path, value) = (operation["path"].as_str()?, &operation["value"]);
        let from = || operation["from"].as_str();
        match operation["op"].as_str()? {
            "test" => (target.pointer(path).unwrap_or(&Value::Null) == value).then_some(())?,
            "add" => add(&mut target, path, value.clone())?,
            "replace" => target.pointer_mut(path)?.clone_from(value),
            "remove" => _ = remove(&mut target, path)?,
            "move" => {
                let moved = remove(&mut target, from()?)?;
                add(&mut target, path, moved)?;
            }
            "copy" => {
                let copied = target.pointer(from()?)?.clone();
                add(&mut target, path, copied)?;
            }
            _ => return None,
        }
    }
    Some(target)
}

fn parent_and_step<'a>(target: &'a mut Value, path: &str) -> Option<(&'a mut Value, String)> {
    let (parent, step) = path.rsplit_once('/')?;
    let step = step.replace("~1", "/").replace("~0", "~");
    Some((target.pointer_mut(parent)?, step))
}

fn add(target: &mut Value, path: &str, value: Value) -> Option<()> {
    match parent_and_step(target, path)? {
        (Value::Object(fields), step) => _ = fields.insert(step, value),
        (Value::Array(items), step) if step == "-" => items.push(value),
        (Value::Array(items), step) => {
            let place = step.parse().ok().filter(|it| *it <= items.len())?;
            items.insert(place, value);
        }
        _ => return None,
    }
    Some(())
}

fn remove(target: &mut Value, path: &str) -> Option<Value> {
    match parent_and_step(target, path)? {
        (Value::Object(fields), step) => fields.remove(&step),
        (Value::Array(items), step) => {
            let place = step.parse().ok().filter(|it| *it < items.len())?;
            Some(items.remove(place))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn operations_apply_in_order_and_one_failure_refuses_all() {
        let target = json!({"a/b": 1, "list": [1, 2]});
        let patch = json!([
            {"op": "test", "path": "/absent", "value": null},
            {"op": "move", "from": "/a~1b", "path": "/list/-"},
            {"op": "remove", "path": "/list/0"},
            {"op": "copy", "from": "/list", "path": "/copy"},
            {"op": "replace", "path": "/copy/1", "value": 3},
        ]);
        let patched = json!({"list": [2, 1], "copy": [2, 3]});
        assert_eq!(apply(target.clone(), &patch), Some(patched));
        for failing in [
            json!({"op": "test", "path": "/list/0", "value": 2}),
            json!({"op": "add", "path": "/list/3", "value": 0}),
            json!({"op": "remove", "path": "/absent"}),
        ] {
            assert_eq!(apply(target.clone(), &json!([failing])), None);
        }
    }
}
