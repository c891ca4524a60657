"""The names of patients who come from DICOM headers."""

import hashlib


def hash_patient(patient_id: str) -> str:
    """The name under which the patient with this DICOM Patient ID is kept."""
    return hashlib.sha256(patient_id.strip().encode(errors="replace")).hexdigest()[:16]
