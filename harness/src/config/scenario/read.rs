//! Reads a scenario file.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;
use indexmap::IndexMap;
use itertools::Itertools;
use wildmatch::WildMatch;

use super::axes::{arch, bits, transport};
use super::keys::{self, SANITIZERS};
use super::size::{self, MAX_PROGRAM_BYTES, OVERHEAD};
use super::template::Scope;
use super::{
    AXES, Compare, CoreBudget, Limit, MAX_CASES, MAX_RANKS, Matrix, NODE_GROUP, Program, Scenario,
    Selector, Setting, Tests, Where,
};
use crate::model::Repetition;
use crate::mpi::Transport;
use crate::programs;
use crate::support::values::{self, unknown};
use crate::support::yaml::{self, Fields, Node, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_CORES: CoreBudget = CoreBudget { size: 2 << 30, per_signature: None };

type Vars = IndexMap<String, Vec<String>>;

pub fn load(path: &Utf8Path) -> Result<Scenario> {
    scenario(path, &yaml::load(path)?)
}

pub(super) fn scenario(path: &Utf8Path, root: &Node) -> Result<Scenario> {
    if let (Some(key), None) = (root.key("hosts"), root.key("matrix")) {
        return Err(key.error("this is an inventory, not a scenario; give it with -i"));
    }
    let fields = root.fields(keys::SCENARIO)?;
    let listed = fields.required("matrix")?;
    let axes = listed.fields(keys::MATRIX)?;
    let vars: Vars = fields.map("vars", variable)?.into_iter().collect();
    // A case has these two only if the matrix gives them.
    let named = AXES.iter().copied().chain(["built_with"]);
    let named =
        named.filter(|it| !["transport", "built_with"].contains(it) || axes.get(it).is_some());
    let mut scope = Scope::new(named.collect(), &vars);

    let mut program_bytes = 0;
    let own = fields.map("programs", |name, entry| {
        let program = Program::read(name, entry, &mut scope)?;
        program_bytes += program.bytes;
        if program_bytes > MAX_PROGRAM_BYTES {
            let what = "the sources and `expect` patterns of the programs up to this one";
            return Err(name.error(size::too_large(what, program_bytes, MAX_PROGRAM_BYTES)));
        }
        Ok(Arc::new(program))
    })?;
    let compare = fields.optional("compare", Compare::read)?.unwrap_or_default();
    let matrix = matrix(&axes, &own, &compare)?;
    let place = fields.optional("where", place)?.unwrap_or_default();
    let optional = optional_axes(&matrix, &place);
    if !matrix.programs.iter().any(|program| program.is_timed()) {
        fields
            .refuse(&["limits"], "needs a benchmark in the matrix, or a program with `measure`")?;
    }
    fields.map("vars", |node, _| match node.text()? {
        name if optional.contains(&name) => Err(node
            .error(format!("cases of this matrix have a `{name}` already; choose another name"))),
        _ => Ok(()),
    })?;
    let cases = count_cases(listed, &matrix, &vars)?;
    let (min_size, max_size) =
        fields.optional("sizes", |node| sizes(node, &mut scope))?.unwrap_or_default();
    let mut settings = |key| {
        fields.map(key, |name, value| Ok((name.parse(values::identifier)?, scope.template(value)?)))
    };
    let (env, mca) = (settings("env")?, settings("mca")?);
    let launcher_args = fields.list("launcher_args", |node| scope.template(node))?;
    let iterations = fields.optional("iterations", |node| scope.setting(node, values::count))?;
    fields.map("vars", |node, _| match node.text()? {
        name if scope.is_used(name) => Ok(()),
        name => Err(node.error(format!(
            "`{name}` is never used, so its cases would all be the same; use {{{{ {name} }}}}"
        ))),
    })?;

    // Every case is matched against every selector. That costs time, which is counted here as if it were memory.
    let selectors = ["exclude", "require", "limits"].iter().filter_map(|key| fields.get(key));
    let names = env.iter().chain(&mca).map(|(name, _)| name.len());
    let of_vars =
        vars.iter().map(|(name, all)| name.len() + size::mean_and_greatest(all).0 + 2 * OVERHEAD);
    let of_texts = names.chain(of_vars).chain(selectors.map(|node| node.tree().texts().len()));
    let of_programs = matrix.programs.iter().map(|program| program.bytes_per_case);
    let of_program = of_programs.fold(0, usize::saturating_add) / matrix.programs.len().max(1);
    let bytes_per_case =
        of_program.saturating_add(scope.take_bytes()).saturating_add(of_texts.sum());
    size::check_plan(bytes_per_case.saturating_mul(cases)).map_err(|why| listed.error(why))?;

    let name = match fields.get("name") {
        Some(node) => node.parse(values::name)?,
        None => values::name(path.file_stem().unwrap_or_default())
            .map_err(|why| root.error(format!("add a `name`; the file's will not do: {why}")))?,
    };
    let measured = matrix.programs.iter().flat_map(|program| &program.measure);
    let metrics = measured.map(|measure| measure.metric.as_str()).collect_vec();
    let selector = |node: &Node| selector(node, &matrix, &optional, &vars);
    let limit = |node: &Node| Limit::read(node, &metrics, selector);
    let duration = |key| fields.parsed(key, values::duration);
    Ok(Scenario {
        name,
        path: path.to_owned(),
        description: fields.optional("description", Node::string)?,
        place,
        exclude: fields.list("exclude", selector)?,
        require: fields.list("require", selector)?,
        timeout: duration("timeout")?.unwrap_or(DEFAULT_TIMEOUT),
        silence: duration("silence")?,
        repetition: Repetition {
            repeat: fields.parsed("repeat", values::count)?,
            duration: duration("duration")?,
            until_failure: false,
        },
        sanitize: fields.list("sanitize", |node| node.parse(sanitizer))?,
        cores: fields.optional("cores", cores)?.unwrap_or(DEFAULT_CORES),
        limits: fields.list("limits", limit)?,
        compare,
        programs: own,
        matrix,
        env,
        mca,
        launcher_args,
        min_size,
        max_size,
        iterations,
        bytes_per_case,
        vars,
    })
}

fn matrix(fields: &Fields, own: &[Arc<Program>], compare: &Compare) -> Result<Matrix> {
    let program = |name: &str| {
        let defined = own.iter().find(|program| program.name == name).cloned();
        defined.or_else(|| Program::known(name).map(Arc::new)).ok_or_else(|| {
            let known = Program::known_names().map(|name| -> &str { name });
            unknown("program", name, own.iter().map(|program| program.name.as_str()).chain(known))
        })
    };
    let listed = fields.required("program")?;
    axis(Some(listed), |name| program(name).map(|program| program.name.clone()))?;
    let or = |values: Vec<u32>, default| if values.is_empty() { vec![default] } else { values };
    let transports = axis(fields.get("transport"), transport)?;
    let sides = compare.sides.iter().flat_map(|sides| [&sides.base, &sides.candidate]).cloned();
    let programs = listed.each(|node| node.parse(program))?;
    Ok(Matrix {
        tests: axis(fields.get("test"), |name| check_test(name, &programs).map(|()| name.into()))?,
        programs,
        mpis: axis(fields.get("mpi"), values::name)?.into_iter().chain(sides).unique().collect(),
        built_with: axis(fields.get("built_with"), values::name)?,
        transports: transports.iter().flat_map(Transport::variants).unique().collect(),
        arches: axis(fields.get("arch"), arch)?,
        bits: axis(fields.get("bits"), bits)?,
        ranks: or(axis(fields.get("ranks"), ranks)?, 2),
        nodes: or(axis(fields.get("nodes"), ranks)?, 1),
    })
}

/// Those of [`super::OPTIONAL_AXES`] that some case of the matrix has.
fn optional_axes(matrix: &Matrix, place: &Where) -> Vec<&'static str> {
    let has_tests =
        matrix.programs.iter().any(|it| it.suite.is_some() || !it.tests(&[]).is_empty());
    let built_with = (!matrix.built_with.is_empty()).then_some("built_with");
    let all = [built_with, has_tests.then_some("test"), place.every_node.then_some(NODE_GROUP)];
    all.into_iter().flatten().collect()
}

/// One value or a list, with at least one value and none twice.
fn axis<T: Clone + Eq + Hash>(
    node: Option<&Node>,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>> {
    let Some(node) = node else { return Ok(Vec::new()) };
    if node.items().is_empty() {
        return Err(node.error("an empty list would leave no case to run"));
    }
    let mut values = indexmap::IndexSet::new();
    for item in node.items() {
        if !values.insert(item.parse(&read)?) {
            return Err(item.error("this value is in the list already"));
        }
    }
    Ok(values.into_iter().collect())
}

/// How many cases the matrix gives on one host with one install.
fn count_cases(node: &Node, matrix: &Matrix, vars: &Vars) -> Result<usize> {
    let Matrix { programs, mpis, built_with, transports, arches, bits, ranks, nodes, .. } = matrix;
    let installs = [mpis.len(), built_with.len(), arches.len(), bits.len()];
    let jobs = [programs.len(), transports.len(), ranks.len(), nodes.len()];
    let lengths = installs.into_iter().chain(jobs).chain(vars.values().map(Vec::len));
    let cases = lengths.fold(1usize, |product, length| product.saturating_mul(length.max(1)));
    if cases > MAX_CASES {
        return Err(node
            .error(format!("the matrix and `vars` multiply past the limit of {MAX_CASES} cases")));
    }
    Ok(cases)
}

fn variable(name: &Node, values: &Node) -> Result<(String, Vec<String>)> {
    let name = name.parse(|name| match AXES.contains(&name) || Selector::KEYS.contains(&name) {
        true => Err(format!("every case has a `{name}` already; choose another name")),
        false => values::identifier(name),
    })?;
    Ok((name, axis(Some(values), |text| Ok(text.to_owned()))?))
}

type Sizes = (Option<Setting<u64>>, Option<Setting<u64>>);

fn sizes(node: &Node, scope: &mut Scope) -> Result<Sizes> {
    let fields = node.fields(keys::SIZES)?;
    let mut size = |key| fields.optional(key, |node| scope.setting(node, values::size));
    let (min, max) = (size("min")?, size("max")?);
    if let (Some(min), Some(max)) = (&min, &max)
        && (min.is_fixed() || max.is_fixed())
        && min.values().max() > max.values().min()
    {
        return Err(node.error("`min` is larger than `max`"));
    }
    Ok((min, max))
}

fn place(node: &Node) -> Result<Where> {
    let fields = node.fields(keys::WHERE)?;
    let names = |key| {
        axis(fields.get(key), values::name)?;
        fields.list(key, |node| Ok(node.clone()))
    };
    Ok(Where {
        tags: axis(fields.get("tags"), values::name)?,
        hosts: names("hosts")?,
        clusters: names("clusters")?,
        every_node: fields.optional("every_node", Node::flag)?.unwrap_or_default(),
    })
}

fn selector(node: &Node, matrix: &Matrix, optional: &[&str], vars: &Vars) -> Result<Selector> {
    let names = || vars.keys().map(String::as_str);
    let keys = AXES.iter().chain(optional).copied();
    let keys = keys.chain(["host"]).chain(names()).collect_vec();
    let mut selector = Selector::default();
    node.fields_named(&keys)?;
    for (key, values) in node.entries()? {
        let key = key.text()?;
        axis(Some(values), |value| {
            check_listed(key, value, matrix, vars).map(|()| value.to_owned())
        })?;
        values.each(|value| value.parse(|value| selector.allow(key, value, names())))?;
    }
    if selector.is_empty() {
        return Err(node.error("this would match every case; name a key and its value"));
    }
    Ok(selector)
}

/// A misspelt value would quietly match nothing.
fn check_listed(key: &str, value: &str, matrix: &Matrix, vars: &Vars) -> Result<(), String> {
    let listed = match vars.get(key) {
        Some(values) => values.iter().map(String::as_str).collect_vec(),
        None if key == "program"
            && !value.contains(['*', '?'])
            && programs::KnownProgram::named(value).is_none() =>
        {
            matrix.programs.iter().map(|program| program.name.as_str()).collect()
        }
        None if key == "test" => return check_test(value, &matrix.programs),
        None => return Ok(()),
    };
    if listed.contains(&value) { Ok(()) } else { Err(unknown(key, value, listed)) }
}

/// Only the install can confirm what follows a `/` in a probe's test, and only a build the tests that it lists.
fn check_test(name: &str, programs: &[Arc<Program>]) -> Result<(), String> {
    let suites = || programs.iter().flat_map(|program| &program.suite);
    let listed = || suites().flat_map(Tests::listed).flatten().map(|test| test.name.as_str());
    let parts = || programs.iter().flat_map(|program| program.tests(&[])).map(|test| test.part);
    let part = WildMatch::new(name.split_once('/').map_or(name, |(part, _)| part));
    let is_known = suites().any(|suite| suite.listed().is_none())
        || listed().any(|test| WildMatch::new(name).matches(test))
        || parts().any(|test| part.matches(test));
    let known = listed().chain(parts().map(|part| -> &str { part })).collect_vec();
    match is_known {
        true => Ok(()),
        false if known.is_empty() => {
            Err("no program of the matrix has tests to choose from".into())
        }
        false => Err(unknown("test", name, known)),
    }
}

fn cores(node: &Node) -> Result<CoreBudget> {
    let fields = node.fields(keys::CORES)?;
    Ok(CoreBudget {
        size: fields.parsed("size", values::size)?.unwrap_or(DEFAULT_CORES.size),
        per_signature: fields.parsed("per_signature", values::count)?,
    })
}

fn ranks(text: &str) -> Result<u32, String> {
    values::count_up_to(MAX_RANKS, text)
}

fn sanitizer(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    match SANITIZERS.contains(&name.as_str()) {
        true => Ok(name),
        false => Err(unknown("sanitizer", text, SANITIZERS.iter().copied())),
    }
}
