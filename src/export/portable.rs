//! A version with all that another server needs to serve it.

use serde::{Deserialize, Serialize};

use crate::domain::sealed::Content;
use crate::domain::{Code, Definition, Error, Limits, Result, parse_document};
use crate::model::Predictor;
use crate::train::Version;
use crate::train::evaluation::Evaluation;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// The first three are JSON, as the API shows them.
    definition: &'a str,
    version: &'a str,
    evaluation: &'a str,
    #[serde(with = "serde_bytes")]
    predictor: &'a [u8],
}

pub struct Portable {
    pub definition: Definition,
    pub version: Version,
    pub evaluation: Evaluation,
    pub predictor: Predictor,
}

impl Portable {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let texts = [
            serde_json::to_string(&self.definition),
            serde_json::to_string(&self.version),
            serde_json::to_string(&self.evaluation),
        ];
        let [definition, version, evaluation] = texts.map(|text| text.map_err(Error::internal));
        Ok(Content::Export.seal(&Stored {
            definition: &definition?,
            version: &version?,
            evaluation: &evaluation?,
            predictor: &self.predictor.to_bytes(),
        }))
    }

    /// Damage is the sender's to mend here, not the server's.
    pub fn from_bytes(bytes: &[u8], limits: &Limits) -> Result<Self> {
        Self::open(bytes, limits).map_err(|error| {
            if error.code == Code::Damaged { Code::InvalidExport.because(error.to_string()) } else { error }
        })
    }

    fn open(bytes: &[u8], limits: &Limits) -> Result<Self> {
        let (stored, damaged): (Stored, _) = (Content::Export.open(bytes)?, |cause| Content::Export.damaged(cause));
        let (definition, predictor): (Definition, _) =
            (parse_document(stored.definition.as_bytes())?, Predictor::from_bytes(stored.predictor)?);
        limits.check_columns(predictor.schema.columns.len())?;
        limits.check_parameters(predictor.ensemble.parameters())?;
        if !predictor.schema.targets.iter().map(|target| &target.name).eq(&definition.targets) {
            return Err(Content::Export.damaged("its targets are not its model's"));
        }
        let (version, evaluation) = (
            serde_json::from_str(stored.version).map_err(damaged)?,
            serde_json::from_str(stored.evaluation).map_err(damaged)?,
        );
        Ok(Self { definition, version, evaluation, predictor })
    }
}
