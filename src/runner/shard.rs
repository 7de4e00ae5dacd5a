//! The index of this process among the shards of a run.

use std::{env, str::FromStr};

const MAX_SHARD_COUNT: u32 = 4096;
/// Each scheduler's environment variables for the shard index and the shard count. MPI's have
/// priority, because `mpirun` inside a Slurm allocation also passes on Slurm's variables.
const SCHEDULER_VARIABLES: [(&str, &str); 4] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// Zero-based.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// The name of this shard's subdirectory in an output directory that all shards share.
    pub fn directory_name(self) -> String {
        format!("shard-{}", self.index)
    }

    /// Parses `I/N`, `auto`, or `auto/N` for a scheduler that provides only the index.
    fn parse(text: &str, get_variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let (index, count) = match text.split_once('/') {
            Some((index, count)) => (index, Some(count)),
            None => (text, None),
        };
        if index != "auto" {
            return Self::from_parts(index, count.unwrap_or_default());
        }
        for (index_variable, count_variable) in SCHEDULER_VARIABLES {
            let Some(index) = get_variable(index_variable) else { continue };
            let Some(count) = count.map(String::from).or_else(|| get_variable(count_variable))
            else {
                return Err(format!("{count_variable} is not set; pass the shard count as auto/N"));
            };
            return Self::from_parts(&index, &count);
        }
        let names = SCHEDULER_VARIABLES.map(|(index_variable, _)| index_variable).join(", ");
        Err(format!("`auto` requires one of these scheduler variables, but none is set: {names}"))
    }

    fn from_parts(index: &str, count: &str) -> Result<Self, String> {
        match (index.trim().parse(), count.trim().parse()) {
            (Ok(index), Ok(count @ ..=MAX_SHARD_COUNT)) if index < count => {
                Ok(Self { index, count })
            }
            _ => Err(format!(
                "invalid value {index}/{count}; expected I/N, \
                 with I from 0 to N-1 and N at most {MAX_SHARD_COUNT}"
            )),
        }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, |name| env::var(name).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_shard(text: &str, environment: &[(&str, &str)]) -> Result<String, String> {
        let get_variable = |name: &str| {
            environment.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        Shard::parse(text, get_variable).map(|shard| format!("{}/{}", shard.index, shard.count))
    }

    #[test]
    fn index_must_be_less_than_count() {
        assert_eq!(parse_shard("0/1", &[]).unwrap(), "0/1");
        for text in ["1/1", "0/0", "3", "-1/2", "0/5000", "a/b", ""] {
            assert!(parse_shard(text, &[]).unwrap_err().contains("I/N"), "{text}");
        }
    }

    #[test]
    fn auto_reads_scheduler_variables_and_prefers_mpi() {
        for (index_variable, count_variable) in SCHEDULER_VARIABLES {
            let environment = [(index_variable, "2"), (count_variable, "3")];
            assert_eq!(parse_shard("auto", &environment).unwrap(), "2/3");
        }
        let mpi_in_slurm = [("SLURM_PROCID", "0"), ("PMI_RANK", "5"), ("PMI_SIZE", "8")];
        assert_eq!(parse_shard("auto", &mpi_in_slurm).unwrap(), "5/8");
        assert!(parse_shard("auto", &[]).unwrap_err().contains("none is set"));
    }

    #[test]
    fn auto_requires_explicit_count_on_kubernetes() {
        let environment = [("JOB_COMPLETION_INDEX", "1")];
        assert_eq!(parse_shard("auto/4", &environment).unwrap(), "1/4");
        assert!(parse_shard("auto", &environment).unwrap_err().contains("auto/N"));
    }
}
