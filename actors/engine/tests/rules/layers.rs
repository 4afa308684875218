//! The engine's source keeps to its layers, and the manual to its table of transitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::{Item, UseTree};
use tidemark_engine::server::TRANSITIONS;

/// Each may import only from those after it.
const LAYERS: [&str; 8] = [
    "orders", "decide", "group", "size", "fleet", "load", "server", "count",
];

/// The path of a module or an item, from the crate's root.
type ItemPath = Vec<String>;

/// What each module's `use` lines name in this crate. A glob ends in `*`.
fn uses() -> BTreeMap<ItemPath, Vec<ItemPath>> {
    let mut all = BTreeMap::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    read_folder(&source, &[], &mut all);
    all
}

fn read_folder(folder: &Path, parent: &[String], all: &mut BTreeMap<ItemPath, Vec<ItemPath>>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if !matches!(stem, "mod" | "lib") {
            module.push(stem.into());
        }
        if path.is_dir() {
            read_folder(&path, &module, all);
            continue;
        }
        let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
        let mut named = Vec::new();
        for item in file.items {
            if let Item::Use(item) = item {
                flatten(&item.tree, module.clone(), &mut named);
            }
        }
        all.insert(module, named);
    }
}

fn flatten(tree: &UseTree, mut path: ItemPath, named: &mut Vec<ItemPath>) {
    let name = match tree {
        UseTree::Group(group) => {
            for tree in &group.items {
                flatten(tree, path.clone(), named);
            }
            return;
        }
        UseTree::Path(it) => it.ident.to_string(),
        UseTree::Name(it) => it.ident.to_string(),
        UseTree::Rename(it) => it.ident.to_string(),
        UseTree::Glob(_) => "*".into(),
    };
    match name.as_str() {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        _ => path.push(name),
    }
    match tree {
        UseTree::Path(it) => flatten(&it.tree, path, named),
        _ => named.push(path),
    }
}

/// The module that defines the item, through any re-exports. Another crate's item gives the module
/// that names it.
fn home(all: &BTreeMap<ItemPath, Vec<ItemPath>>, item: &[String]) -> ItemPath {
    let length = (0..=item.len()).rfind(|it| all.contains_key(&item[..*it]));
    let (module, rest) = item.split_at(length.unwrap());
    let [name] = rest else {
        return module.to_vec();
    };
    let ending_in = |last: &str| all[module].iter().find(|it| it.last().unwrap() == last);
    match (ending_in(name), ending_in("*")) {
        (Some(export), _) => home(all, export),
        (None, Some(glob)) => home(all, &[&glob[..glob.len() - 1], rest].concat()),
        (None, None) => module.to_vec(),
    }
}

fn imports() -> BTreeSet<(ItemPath, ItemPath)> {
    let all = uses();
    let mut imports = BTreeSet::new();
    for (module, named) in &all {
        let homes = named.iter().map(|item| home(&all, item));
        imports.extend(
            homes
                .filter(|it| it != module)
                .map(|it| (module.clone(), it)),
        );
    }
    assert!(imports.len() > all.len(), "too few imports were found");
    imports
}

#[test]
fn no_two_files_import_each_other() {
    let imports = imports();
    let mutual = imports
        .iter()
        .filter(|(from, to)| imports.contains(&(to.clone(), from.clone())));

    assert_eq!(mutual.collect::<Vec<_>>(), Vec::<&(_, _)>::new());
}

#[test]
fn no_folder_imports_from_one_above_it() {
    let depth = |module: &ItemPath| {
        let folder = module.first()?;
        Some(LAYERS.iter().position(|it| it == folder).unwrap())
    };
    let upward = imports()
        .into_iter()
        .filter(|(from, to)| depth(to) < depth(from));

    assert_eq!(upward.collect::<Vec<_>>(), []);
}

#[test]
fn the_diagram_in_the_manual_has_exactly_the_transitions_of_the_table() {
    let page = include_str!("../../../../docs/reference/server-life.md");
    let (_, diagram) = page.split_once("```mermaid").unwrap();
    let (diagram, _) = diagram.split_once("```").unwrap();

    // An arrow from a box stands for one from each stage in it.
    let (mut boxes, mut open_box) = (BTreeMap::<&str, BTreeSet<&str>>::new(), None);
    let mut drawn = BTreeSet::new();
    for line in diagram.lines() {
        let words: Vec<&str> = line.split(':').next().unwrap().split_whitespace().collect();
        match words[..] {
            ["state", name, "{"] => open_box = Some(name),
            ["}"] => open_box = None,
            [from, "-->", to] if from != "[*]" && to != "[*]" => {
                if let Some(name) = open_box {
                    boxes.entry(name).or_default().extend([from, to]);
                }
                let stages = boxes.get(from).cloned().unwrap_or([from].into());
                drawn.extend(stages.iter().map(|from| format!("{from} -> {to}")));
            }
            _ => {}
        }
    }

    let mut listed = BTreeSet::new();
    for (sources, targets) in TRANSITIONS {
        for from in *sources {
            listed.extend(targets.iter().map(|to| format!("{from} -> {to}")));
        }
    }
    assert_eq!(drawn, listed);
}
