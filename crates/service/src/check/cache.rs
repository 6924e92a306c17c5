//! Compiled patterns and schemas, which the tasks of a batch mostly share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const CAPACITY: usize = 64;

pub(crate) struct Cache<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    pub fn has(&self, source: &str) -> bool {
        self.entries().contains_key(source)
    }

    pub fn get<E>(
        &self,
        source: &str,
        compile: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        if let Some(compiled) = self.entries().get(source) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new(compile(source)?);
        let mut entries = self.entries();
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        entries.insert(source.to_owned(), Arc::clone(&compiled));
        Ok(compiled)
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<String, Arc<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
