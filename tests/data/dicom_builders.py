"""Ultrasound DICOM files by pydicom, and their Segmentations by highdicom."""

from copy import deepcopy

import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, UltrasoundImageStorage, UltrasoundMultiFrameImageStorage, generate_uid

VENTRICLE = ("LV endo", highdicom.sr.CodedConcept("87878005", "SCT", "Left ventricle"))
ATRIUM = ("LA", highdicom.sr.CodedConcept("82471001", "SCT", "Left atrium"))
LESION = ("Lesion", codes.SCT.Mass)


def region(left, top, right, bottom, kind=1):
    item = pydicom.Dataset()
    item.RegionSpatialFormat, item.PhysicalUnitsXDirection, item.PhysicalUnitsYDirection = kind, 3, 3
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    item.PhysicalDeltaX, item.PhysicalDeltaY = 0.03, 0.02
    return item


def ultrasound(pixels, patient="MRN-1", regions=None, photometric="MONOCHROME2"):
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    data.SOPClassUID = UltrasoundMultiFrameImageStorage if "NumberOfFrames" in data else UltrasoundImageStorage
    data.StudyInstanceUID, data.SeriesInstanceUID = generate_uid(), generate_uid()
    data.Modality, data.PatientID, data.PatientName, data.FrameTime = "US", patient, "Doe^Jane", 20
    for empty in ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"):
        setattr(data, empty, "")
    whole = [region(0, 0, data.Columns - 1, data.Rows - 1)]
    data.SequenceOfUltrasoundRegions = whole if regions is None else regions
    return data


def segmentation(image, mask, segments, kind="BINARY", frame=None):
    """Of a still, or of one frame of a cine, counted from 1."""
    still = deepcopy(image)
    if frame:
        still.SOPClassUID = UltrasoundImageStorage
        del still.NumberOfFrames
    result = series_segmentation([still], mask, segments, kind)
    for group in result.PerFrameFunctionalGroupsSequence if frame else ():
        group.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = frame
    return result


def series_segmentation(images, masks, segments, kind="BINARY"):
    descriptions = [
        highdicom.seg.SegmentDescription(number, label, codes.SCT.AnatomicalStructure, code, "MANUAL")
        for number, (label, code) in enumerate(segments, 1)
    ]
    return highdicom.seg.Segmentation(
        images, np.asarray(masks), kind, descriptions, generate_uid(), 2, generate_uid(), 1, "m", "m", "1", "1"
    )


def store(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path
