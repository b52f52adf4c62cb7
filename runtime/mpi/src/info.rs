//! Hints: pairs of text that keep the order in which their keys were first set.

/// An info object. The bindings enforce the ABI's limits on lengths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info {
    pairs: Vec<(String, String)>,
}

impl Info {
    /// The hint that every object reports: we take ordinary memory, and memory of MPI's own.
    pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

    /// No hints.
    pub const fn new() -> Self {
        Self { pairs: Vec::new() }
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.position(key).map(|at| self.pairs[at].1.as_str())
    }

    /// Whether `key` is set to `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim() == "true")
    }

    /// Adds a pair, or replaces the value of its key.
    pub fn set(&mut self, key: &str, value: &str) {
        match self.position(key) {
            Some(at) => value.clone_into(&mut self.pairs[at].1),
            None => self.pairs.push((key.to_owned(), value.to_owned())),
        }
    }

    /// Takes `key` out and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.position(key).map(|at| self.pairs.remove(at).1)
    }

    /// The pairs in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.pairs.iter().position(|(known, _)| known == key)
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Info {
    fn from_iter<Pairs: IntoIterator<Item = (&'a str, &'a str)>>(pairs: Pairs) -> Self {
        let mut info: Self = Self::new();
        pairs.into_iter().for_each(|(key, value)| info.set(key, value));
        info
    }
}
