//! Finds and reads the policy's layers.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use callgate_core::policy::{Authority, Layer, PRESETS, PROJECT_POLICY, PolicyError, SIZE_LIMIT, nearest};
use callgate_store::{Store, locked};

use crate::{Error, Folders, Policy};

/// Files that extend one another.
const EXTENDS_LIMIT: usize = 8;
const FILE_LIMIT: usize = 64;

/// Projects whose policies a long-lived gate keeps.
const CACHE_LIMIT: usize = 256;

/// The document that holds the digest of each trusted project file, by its path.
pub const TRUST: &str = "trust";

pub type Trust = BTreeMap<String, String>;

pub struct Policies {
    /// The managed layers and the user's.
    files: Vec<Arc<Layer>>,
    /// What the command line or the library's caller set, which comes after a project's file.
    options: Option<Arc<Layer>>,
    without_project: Arc<Policy>,
    by_project: Mutex<HashMap<String, Arc<Policy>>>,
    state: PathBuf,
    home: String,
}

impl Policies {
    /// The managed and user layers. A file that was asked for by name must exist.
    pub fn read_layers(folders: &Folders, named: Option<&Path>) -> Result<Vec<Arc<Layer>>, PolicyError> {
        let mut layers = Vec::new();
        let mut managed: Vec<PathBuf> = match fs::read_dir(&folders.managed) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            listing => listing
                .and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect())
                .map_err(|error| unreadable(&folders.managed, &error))?,
        };
        managed.retain(|path| {
            path.extension().is_some_and(|extension| {
                ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            })
        });
        managed.sort();
        managed.iter().try_for_each(|path| load(path, Authority::Managed, 0, &mut layers))?;
        let own = || {
            Some(folders.user_policy()).filter(|path| !path.symlink_metadata().is_err_and(|error| is_absent(&error)))
        };
        named
            .map(Path::to_owned)
            .or_else(own)
            .iter()
            .try_for_each(|path| load(path, Authority::User, 0, &mut layers))?;
        Ok(layers)
    }

    pub fn new(
        files: Vec<Arc<Layer>>,
        options: Option<Layer>,
        state: PathBuf,
        home: String,
    ) -> Result<Self, PolicyError> {
        let options = options.map(Arc::new);
        let without_project = Arc::new(Policy::new(files.iter().chain(&options).cloned().collect(), &home)?);
        Ok(Self { files, options, without_project, by_project: Mutex::default(), state, home })
    }

    pub fn without_project(&self) -> &Policy {
        &self.without_project
    }

    pub fn for_project(&self, project: Option<&str>) -> Result<Arc<Policy>, Error> {
        let Some(project) = project else { return Ok(Arc::clone(&self.without_project)) };
        let mut cache = locked(&self.by_project);
        if let Some(policy) = cache.get(project) {
            return Ok(Arc::clone(policy));
        }
        let policy = match self.project_layer(&Path::new(project).join(PROJECT_POLICY))? {
            Some(layer) => Arc::new(Policy::new(
                self.files.iter().cloned().chain([Arc::new(layer)]).chain(self.options.clone()).collect(),
                &self.home,
            )?),
            None => Arc::clone(&self.without_project),
        };
        if cache.len() >= CACHE_LIMIT {
            cache.clear();
        }
        cache.insert(project.to_owned(), Arc::clone(&policy));
        Ok(policy)
    }

    pub fn forget_projects(&self) {
        locked(&self.by_project).clear();
    }

    fn project_layer(&self, path: &Path) -> Result<Option<Layer>, Error> {
        if path.symlink_metadata().is_err_and(|error| is_absent(&error)) {
            return Ok(None);
        }
        let (name, text) = (path.to_string_lossy(), read(path)?);
        let layer = Layer::parse(&name, &text, Authority::Untrusted)?;
        match Store::peek::<Trust>(&self.state, TRUST)?.get(&*name) == Some(&hex::encode(layer.digest)) {
            true => Ok(Some(trusted_project_layer(&name, &text)?)),
            false => Ok(Some(layer)),
        }
    }
}

/// Trust is given to the bytes of one file, so that file can bring in no other.
pub fn trusted_project_layer(name: &str, text: &str) -> Result<Layer, PolicyError> {
    let layer = Layer::parse(name, text, Authority::User)?;
    let base =
        layer.bases().next().map(|base| format!("a project's policy can extend only presets, and `{base}` is none"));
    base.map_or(Ok(layer), |message| Err(PolicyError::new(name, message)))
}

fn load(path: &Path, authority: Authority, depth: usize, layers: &mut Vec<Arc<Layer>>) -> Result<(), PolicyError> {
    let (name, text) = (path.to_string_lossy(), read(path)?);
    let layer = Layer::parse(&name, &text, authority)?;
    for base in layer.bases() {
        let file = path.with_file_name(base);
        let problem = match () {
            () if depth >= EXTENDS_LIMIT => "`extends` goes round in a circle, or too deep".to_owned(),
            () if layers.len() > FILE_LIMIT => format!("`extends` brings in more than {FILE_LIMIT} files"),
            () if !file.exists() => {
                format!("`{base}` is neither a preset nor a file{}", nearest(base, PRESETS.into_iter()))
            }
            () => {
                load(&file, authority, depth + 1, layers)?;
                continue;
            }
        };
        return Err(PolicyError::at(&name, &text, base, problem));
    }
    layers.push(Arc::new(layer));
    Ok(())
}

/// The text of a policy file, up to just past the size that one may have.
pub fn read(path: &Path) -> Result<String, PolicyError> {
    let mut text = String::new();
    let regular = fs::metadata(path).and_then(|file| match file.is_file() || path.starts_with("/dev/fd") {
        true => {
            text.reserve((file.len() as usize).min(SIZE_LIMIT) + 1);
            Ok(())
        }
        false => Err(io::Error::other("it is not a regular file")),
    });
    regular
        .and_then(|()| File::open(path)?.take(SIZE_LIMIT as u64 + 1).read_to_string(&mut text))
        .map_err(|error| unreadable(path, &error))?;
    Ok(text)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, error: &io::Error) -> PolicyError {
    match error.kind() {
        io::ErrorKind::InvalidData => {
            PolicyError::new(&path.to_string_lossy(), "it is not UTF-8; save it in that encoding")
        }
        _ => PolicyError::new(&path.to_string_lossy(), format!("cannot read it: {error}")),
    }
}
