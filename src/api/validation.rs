//! Checks a resource against its definition's schema, as the API server would.

use serde_json::Value;

use super::rules;

/// Appends each way in which `value`, found at `path`, breaks `schema`.
pub fn check(schema: &Value, value: &Value, path: &str, mistakes: &mut Vec<String>) {
    if let Some(mistake) = wrong_type(schema, value) {
        return mistakes.push(format!("{path}: {mistake}"));
    }
    let broken = out_of_bounds(schema, value)
        .into_iter()
        .chain(broken_rules(schema, value));
    mistakes.extend(broken.map(|mistake| format!("{path}: {mistake}")));

    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check(
            &schema["items"],
            item,
            &format!("{path}[{index}]"),
            mistakes,
        );
    }
    for name in list(schema, "required").iter().filter_map(Value::as_str) {
        if value[name].is_null() {
            mistakes.push(format!("{path}.{name}: this field is required"));
        }
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        match schema["properties"]
            .get(name)
            .or(schema.get("additionalProperties"))
        {
            None => mistakes.push(format!("{path}.{name}: unknown field")),
            Some(schema) => check(schema, field, &format!("{path}.{name}"), mistakes),
        }
    }
}

fn wrong_type(schema: &Value, value: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a mapping"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        _ => (
            value.is_i64() || value.is_string(),
            "a whole number or a string",
        ),
    };
    (!fits).then(|| format!("must be {wanted}"))
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let (size, lower, upper, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => (
            text.chars().count() as f64,
            "minLength",
            "maxLength",
            " long",
        ),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " long"),
        Value::Object(fields) => (
            fields.len() as f64,
            "minProperties",
            "maxProperties",
            " long",
        ),
        Value::Null | Value::Bool(_) => return None,
    };
    if let Some(bound) = schema[lower].as_f64().filter(|&bound| size < bound) {
        return Some(format!("must be at least {bound}{unit}"));
    }
    if let Some(bound) = schema[upper].as_f64().filter(|&bound| size > bound) {
        return Some(format!("must be at most {bound}{unit}"));
    }
    let choices = list(schema, "enum");
    if !choices.is_empty() && !choices.contains(value) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return Some(format!("must be one of {}", choices.join(", ")));
    }
    let pattern = schema["pattern"].as_str()?;
    (!rules::matches(pattern, value.as_str()?)).then(|| format!("must match {pattern}"))
}

fn broken_rules<'a>(schema: &'a Value, value: &'a Value) -> impl Iterator<Item = String> + 'a {
    let broken = |rule: &Value| {
        let holds = rules::holds(rule["rule"].as_str()?, value)?;
        (!holds).then(|| rule["message"].as_str().unwrap_or_default().to_owned())
    };
    list(schema, "x-kubernetes-validations")
        .iter()
        .filter_map(broken)
}

fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}
