//! The diffusion dialect: a `task`, and the picture's settings as plain keys.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use toml::Table;

use super::params::Params;
use super::{Case, Setting, Suite, slug};
use crate::config::Backend;

/// Keys that are fields of the request, under the same names.
const FIELDS: [&str; 10] = [
    "width",
    "height",
    "num_inference_steps",
    "num_frames",
    "fps",
    "seed",
    "guidance_scale",
    "true_cfg_scale",
    "negative_prompt",
    "bot_task",
];
const NEGATIVE_PROMPT: &str = "blurry, low quality";

/// A case without its load for each shape of request; none if the gate cannot do the task.
pub fn workloads(params: &mut Params, suite: &Suite, setting: &Setting) -> Result<Vec<Case>> {
    let task = params.text("task")?.unwrap_or_else(|| "t2i".to_owned());
    let Some(backend) = backend(params, &task, setting)? else { return Ok(Vec::new()) };
    let mut case = Case { name: params.text("name")?.unwrap_or(task.clone()), ..Case::default() };
    case.keys.insert("backend".into(), backend.name().into());
    let mut body = Map::new();
    if params.flag("enable_negative_prompt")? == Some(true) {
        body.insert("negative_prompt".to_owned(), NEGATIVE_PROMPT.into());
    }
    body.extend(FIELDS.iter().filter_map(|key| Some(((*key).to_owned(), params.take(key)?))));
    body.extend(params.object("extra_body")?);
    dataset(params, suite, setting, backend, &mut case, &mut body)?;
    if task.contains("i2") && !body.contains_key("url") && !case.keys.contains_key("dataset_path") {
        case.keys.insert("input_images".into(), 1.into());
        params.carry(&mut case.keys, &[("num_input_images", "input_images")]);
    }
    params.carry(&mut case.keys, &[("warmup_requests", "warmup")]);
    let shapes = shapes(params)?;
    let shaped =
        |shape| with_body(params, case.clone(), body.clone().into_iter().chain(shape).collect());
    Ok(shapes.into_iter().map(shaped).collect())
}

fn backend(params: &mut Params, task: &str, setting: &Setting) -> Result<Option<Backend>> {
    let backend = match task {
        "t2i" => Backend::Images,
        "i2i" | "ti2i" => Backend::ImageEdits,
        "t2v" | "i2v" | "ti2v" => Backend::Videos,
        _ => {
            params.note(format!("left out, because the gate has no backend for the task `{task}`"));
            return Ok(None);
        }
    };
    let named = params.text("endpoint")?.or(params.text("backend")?).or(setting.endpoint.clone());
    let usual = if backend == Backend::Videos { backend.name() } else { "/v1/chat/completions" };
    let route = named.as_deref().unwrap_or(usual);
    if Backend::named(route) != Some(backend) {
        params.note(format!(
            "upstream sends this through `{route}`, and the gate through `{}`",
            backend.name()
        ));
    }
    Ok(Some(backend))
}

fn dataset(
    params: &mut Params,
    suite: &Suite,
    setting: &Setting,
    backend: Backend,
    case: &mut Case,
    body: &mut Map<String, Value>,
) -> Result<()> {
    let name = params.text("dataset")?.unwrap_or_default();
    let path = match (inline_rows(params)?.as_slice(), params.text("dataset_path")?) {
        ([], Some(path)) if name == "custom" => setting.dataset_path(&path, params),
        ([], path) => {
            let at = path.map_or(String::new(), |path| format!(" at {path}"));
            params.note(format!("the dataset `{name}`{at} becomes `scenes`, the built-in prompts"));
            return Ok(());
        }
        ([row], _) if fits_in_body(row, backend) => {
            let field = |(key, value): (&String, &Value)| match key.as_str() {
                "image_urls" => ("url".to_owned(), value[0].clone()),
                _ => (key.clone(), value.clone()),
            };
            body.extend(row.iter().map(field));
            return Ok(());
        }
        (rows, _) => {
            let path = format!("datasets/{}-{}.jsonl", suite.name, slug(&case.name));
            params.note(format!("the inline dataset is printed as a comment; save it as {path}"));
            case.comments.push(format!("The rows of {path}:"));
            case.comments.extend(rows.iter().map(|row| Value::from(row.clone()).to_string()));
            path
        }
    };
    case.keys.insert("dataset_path".into(), path.into());
    Ok(())
}

/// One row is the same fields in every request, which needs no file.
fn fits_in_body(row: &Map<String, Value>, backend: Backend) -> bool {
    row.iter().all(|(key, value)| match key.as_str() {
        "image_urls" => {
            backend == Backend::ImageEdits && value.as_array().is_some_and(|urls| urls.len() == 1)
        }
        key => key == "prompt" || FIELDS.contains(&key),
    })
}

fn inline_rows(params: &mut Params) -> Result<Vec<Map<String, Value>>> {
    let Some(inline) = params.take("dataset_path_inline") else { return Ok(Vec::new()) };
    let rows = match inline.get("content").unwrap_or(&inline) {
        Value::String(lines) => serde_json::Deserializer::from_str(lines).into_iter().collect(),
        rows => serde_json::from_value(rows.clone()),
    };
    rows.ok().context("`dataset-path-inline` needs an array of objects as its `content`")
}

/// The fields of each shape in `random-request-config`, or one shape that adds none.
fn shapes(params: &mut Params) -> Result<Vec<Map<String, Value>>> {
    let shapes = match params.take("random_request_config") {
        None => return Ok(vec![Map::new()]),
        Some(Value::String(text)) => serde_json::from_str(&text),
        Some(shapes) => serde_json::from_value(shapes),
    };
    let mut shapes: Vec<Map<String, Value>> = shapes.unwrap_or_default();
    if shapes.is_empty() {
        bail!("`random-request-config` must be an array of objects, one for each shape");
    }
    if shapes.len() > 1 {
        params.note("the mix in `random-request-config` and its weights are not carried over: each shape is a case");
    }
    shapes.iter_mut().for_each(|shape| drop(shape.remove("weight")));
    Ok(shapes)
}

fn with_body(params: &Params, mut case: Case, mut body: Map<String, Value>) -> Case {
    if let Some((width, height)) = body.get("width").zip(body.get("height")) {
        case.keys.insert("size".into(), format!("{width}x{height}").into());
        body.retain(|key, _| key != "width" && key != "height");
    } else if !body.contains_key("size") {
        params.note("it names no size, so the gate's default applies; set `size`");
    }
    if !body.contains_key("num_inference_steps") {
        params.note("it names no `num_inference_steps`, so the gate's default applies; set it in `extra_body`");
    }
    let body =
        params.to_toml("extra_body", body.into()).filter(|body| *body != Table::new().into());
    case.keys.extend(body.map(|body| ("extra_body".to_owned(), body)));
    case
}
