//! A run's procedure, with the noise that was measured for it; and measuring that noise.

use super::ReadyRun;
use crate::baseline::{Calibration, CellNoise};
use crate::record::{CellInfo, Manifest};
use crate::runs::Criteria;
use crate::verdict::{CellEvidence, Procedure};

/// Notes in `criteria` whether its calibration was used.
pub fn of(manifest: &Manifest, criteria: &mut Criteria) -> Procedure {
    let mut procedure = Procedure::new(manifest.procedure);
    for (cell, size) in &criteria.must_detect {
        procedure.terms_of(cell).must_detect = Some(*size);
    }
    for pairing in &manifest.pairs {
        procedure.terms_of(&pairing.cell).pairs.insert(pairing.start, pairing.clone());
    }
    let Some(calibration) = criteria.calibration.as_ref().filter(|_| manifest.base.is_some())
    else {
        return procedure;
    };
    let fits =
        (&calibration.suite, &calibration.hardware, calibration.simulated, calibration.comparison)
            == (&manifest.suite, &manifest.hardware, manifest.simulated, manifest.procedure);
    let noise_of = |info: &'_ CellInfo| {
        let (id, cell) = calibration.cells.get_key_value(&info.id)?;
        (fits && cell.workload == info.workload).then_some((id, &cell.metrics))
    };
    let fitting: Vec<_> = manifest.cells.iter().filter_map(noise_of).collect();
    let used = fitting.len();
    procedure.learn(fitting, calibration.cells.values().map(|cell| &cell.metrics));
    let (day, all) = (calibration.date.strftime("%F"), manifest.cells.len());
    criteria.notes.push(match all - used {
        0 => format!("The noise between starts is what `calibrate` measured on {day}."),
        left => format!(
            "The calibration of {day} is of another workload, hardware or `comparison` for {left} of {all} cells, \
             so their noise is assumed. Run `calibrate --save` again."
        ),
    });
    procedure
}

impl ReadyRun {
    /// For a run whose base was its candidate.
    pub fn calibration(&self, minutes_per_round: f64) -> Calibration {
        let manifest = &self.manifest;
        let noise = |(info, cell): (&CellInfo, &CellEvidence)| {
            (
                info.id.clone(),
                CellNoise {
                    workload: info.workload.clone(),
                    metrics: self.procedure.noise_of(cell),
                },
            )
        };
        Calibration {
            suite: manifest.suite.clone(),
            hardware: manifest.hardware.clone(),
            simulated: manifest.simulated,
            date: manifest.started,
            comparison: manifest.procedure,
            minutes_per_round,
            cells: manifest.cells.iter().zip(&self.evidence.cells).map(noise).collect(),
        }
    }
}
