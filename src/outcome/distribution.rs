//! The stored form of a latency distribution: percentiles and the encoded histogram.

use std::sync::OnceLock;

use hdrhistogram::{
    Histogram,
    serialization::{Deserializer, Serializer, V2DeflateSerializer, V2Serializer},
};
use serde::{Deserialize, Serialize};

/// In milliseconds. All values are 0 if there are no samples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latency {
    #[serde(rename = "samples")]
    pub sample_count: u64,
    pub mean: f64,
    #[serde(flatten)]
    pub percentiles: Percentiles,
    /// In microseconds.
    #[serde(default, skip_serializing_if = "EncodedHistogram::is_empty")]
    hdr: EncodedHistogram,
}

/// Stored in HdrHistogram's compressed V2 encoding and then base64, which is the only form that
/// its Python and JavaScript libraries decode. Release 0.1.0 stored it uncompressed.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "String")]
struct EncodedHistogram {
    /// Either V2 encoding.
    bytes: Vec<u8>,
    /// Computed on first use, because a histogram is created under a lock that the load needs, and
    /// is stored again after every later run.
    stored_text: OnceLock<String>,
}

impl EncodedHistogram {
    fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, stored_text: OnceLock::new() }
    }

    fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    fn to_histogram(&self) -> Option<Histogram<u64>> {
        Deserializer::new().deserialize(&mut &self.bytes[..]).ok()
    }

    /// Empty if the histogram is corrupt.
    fn stored_text(&self) -> &str {
        let compress_histogram = || {
            let mut compressed = Vec::new();
            V2DeflateSerializer::new().serialize(&self.to_histogram()?, &mut compressed).ok()?;
            Some(base64_simd::STANDARD.encode_to_string(compressed))
        };
        self.stored_text.get_or_init(|| compress_histogram().unwrap_or_default())
    }
}

impl From<String> for EncodedHistogram {
    fn from(text: String) -> Self {
        Self::from_bytes(base64_simd::STANDARD.decode_to_vec(text).unwrap_or_default())
    }
}

impl Serialize for EncodedHistogram {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.stored_text())
    }
}

impl PartialEq for EncodedHistogram {
    fn eq(&self, other: &Self) -> bool {
        self.to_histogram() == other.to_histogram()
    }
}

impl Latency {
    pub fn from_micros(histogram: &Histogram<u64>) -> Self {
        let mut encoded = Vec::new();
        if histogram.is_empty() || V2Serializer::new().serialize(histogram, &mut encoded).is_err() {
            return Self::default();
        }
        let get_millis = |quantile| histogram.value_at_quantile(quantile) as f64 / 1000.0;
        Self {
            sample_count: histogram.len(),
            mean: histogram.mean().round() / 1000.0,
            percentiles: Percentiles {
                p50: get_millis(0.5),
                p90: get_millis(0.9),
                p99: get_millis(0.99),
                p999: get_millis(0.999),
                max: get_millis(1.0),
            },
            hdr: EncodedHistogram::from_bytes(encoded),
        }
    }

    /// Decodes the histogram, in microseconds. `None` if there are no samples or `hdr` is corrupt.
    pub fn decode_histogram(&self) -> Option<Histogram<u64>> {
        let mut histogram = self.hdr.to_histogram()?;
        histogram.auto(true);
        Some(histogram)
    }

    /// `None` if there are no samples.
    pub fn measured_percentiles(&self) -> Option<Percentiles> {
        (self.sample_count > 0).then_some(self.percentiles)
    }

    pub fn merge(&mut self, other: &Self) {
        *self = Self::merge_all([&*self, other]);
    }

    pub fn merge_all<'a>(latencies: impl IntoIterator<Item = &'a Self>) -> Self {
        let sum =
            latencies.into_iter().filter_map(Self::decode_histogram).reduce(|mut sum, next| {
                // `add` cannot fail, because auto-resizing is enabled.
                let _ = sum.add(next);
                sum
            });
        sum.as_ref().map(Self::from_micros).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_histogram() -> Histogram<u64> {
        let mut histogram = Histogram::new(3).unwrap();
        (1..=1000).for_each(|micros| histogram.record(micros * 7).unwrap());
        histogram
    }

    #[test]
    fn stored_histogram_is_compressed_and_round_trips() {
        let json = serde_json::to_value(Latency::from_micros(&build_histogram())).unwrap();
        // The base64 form of the cookie of the compressed V2 encoding.
        assert!(json["hdr"].as_str().unwrap().starts_with("HISTF"), "{json}");
        let latency: Latency = serde_json::from_value(json).unwrap();
        assert_eq!(latency.decode_histogram(), Some(build_histogram()));
    }

    #[test]
    fn uncompressed_histogram_of_release_0_1_0_decodes() {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(&build_histogram(), &mut bytes).unwrap();
        let mut json = serde_json::to_value(Latency::default()).unwrap();
        json["hdr"] = base64_simd::STANDARD.encode_to_string(bytes).into();
        let latency: Latency = serde_json::from_value(json).unwrap();
        assert_eq!(latency.decode_histogram(), Some(build_histogram()));
    }
}
