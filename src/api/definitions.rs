//! The custom resource definitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{AugmentationJob, Dataset, DetectorDeployment, TrainingJob};

const QUANTITY: &str = r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";

/// The four definitions, in the order of the pipeline.
pub fn definitions() -> [Value; 4] {
    [
        Dataset::crd(),
        AugmentationJob::crd(),
        TrainingJob::crd(),
        DetectorDeployment::crd(),
    ]
    .map(|derived| {
        let mut definition = json!(derived);
        let version = &mut definition["spec"]["versions"][0];
        add_common_columns(&mut version["additionalPrinterColumns"]);
        let fields = &mut version["schema"]["openAPIV3Schema"]["properties"];
        refine(&mut fields["spec"]);
        refine(&mut fields["status"]);
        strip_rules(&mut fields["status"]);
        // Without this, kstatus takes a resource that has no status yet for a healthy one.
        fields["status"]["default"] = json!({"observedGeneration": -1});
        definition
    })
}

/// One YAML document, with its leading separator.
pub fn to_yaml(definition: &Value) -> anyhow::Result<String> {
    Ok(format!("---\n{}", serde_saphyr::to_string(definition)?))
}

fn add_common_columns(columns: &mut Value) {
    let ready = |name, field| {
        let path = format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
        json!({"name": name, "type": "string", "jsonPath": path})
    };
    let mut message = ready("Message", "message");
    message["priority"] = json!(1);
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let own = columns.as_array().cloned().unwrap_or_default();
    let all = [
        vec![ready("Ready", "status"), ready("Status", "reason")],
        own,
        vec![age, message],
    ];
    *columns = all.concat().into();
}

/// Corrects what the derived schema gets wrong for Kubernetes.
fn refine(schema: &mut Value) {
    // The API server knows no unsigned formats, and must refuse what would not decode.
    match schema["format"].as_str() {
        Some("uint32") if schema["maximum"].is_null() => {
            schema["format"] = json!("int32");
            schema["maximum"] = json!(i32::MAX);
        }
        Some(format) if format.starts_with("uint") => schema["format"] = json!("int64"),
        _ => {}
    }
    if schema["x-kubernetes-int-or-string"] == true {
        *schema = json!({"x-kubernetes-int-or-string": true, "pattern": QUANTITY});
    }
    // A pod affinity term that names other namespaces can keep their pods off a node.
    if let Some(Value::Object(fields)) = schema.get_mut("properties")
        && fields.contains_key("topologyKey")
    {
        fields.remove("namespaces");
        fields.remove("namespaceSelector");
    }
    for_each_child(schema, refine);
}

/// A status that the API server refused could not say what is wrong.
fn strip_rules(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.remove("x-kubernetes-validations");
    }
    for_each_child(schema, strip_rules);
}

fn for_each_child(schema: &mut Value, visit: fn(&mut Value)) {
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.values_mut().for_each(visit);
    }
    for keyword in ["items", "additionalProperties"] {
        schema.get_mut(keyword).map(visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::rules;

    fn for_each_schema(check: fn(&mut Value)) {
        for mut definition in definitions() {
            check(&mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        }
    }

    #[test]
    fn every_field_is_documented() {
        fn check(schema: &mut Value) {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(
                    field["description"].is_string(),
                    "{name} has no description"
                );
            }
            for_each_child(schema, check);
        }
        for_each_schema(check);
    }

    #[test]
    fn every_cel_rule_can_be_run_without_a_cluster() {
        fn check(schema: &mut Value) {
            let rules = schema
                .get("x-kubernetes-validations")
                .and_then(Value::as_array);
            for rule in rules.into_iter().flatten() {
                assert!(
                    rules::holds(rule["rule"].as_str().unwrap(), &Value::Null).is_some(),
                    "{rule}"
                );
            }
            for_each_child(schema, check);
        }
        for_each_schema(check);
    }

    #[test]
    fn definitions_fit_the_annotation_of_a_client_side_apply() {
        for definition in definitions() {
            assert!(definition.to_string().len() < 256 * 1024);
        }
    }
}
