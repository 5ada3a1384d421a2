"""The PDFium functions that kernels call. Each constant is an index into `FUNCTION_ADDRESSES`."""

import ctypes
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

type Transform = tuple[complex, complex, complex]  # the images of the x axis, the y axis and the origin

_FUNCTION_NAMES = (
    "FPDFPage_CountObjects", "FPDFPage_GetObject", "FPDFFormObj_CountObjects", "FPDFFormObj_GetObject",
    "FPDFPageObj_GetType", "FPDFPageObj_GetMatrix", "FPDFPageObj_GetBounds", "FPDFPageObj_GetFillColor",
    "FPDFPageObj_GetStrokeColor", "FPDFPageObj_GetDashCount", "FPDFTextObj_GetTextRenderMode",
    "FPDFPath_GetDrawMode", "FPDFPath_CountSegments", "FPDFPath_GetPathSegment", "FPDFPathSegment_GetPoint",
    "FPDFPathSegment_GetType", "FPDFPageObj_CountMarks", "FPDFPageObj_GetMark",
    "FPDFPageObjMark_GetParamValueType", "FPDFPageObj_SetIsActive", "FPDFPageObj_GetClipPath",
    "FPDFClipPath_CountPaths", "FPDFClipPath_CountPathSegments", "FPDFClipPath_GetPathSegment",
)  # fmt: skip
(
    COUNT_PAGE_OBJECTS, GET_PAGE_OBJECT, COUNT_FORM_OBJECTS, GET_FORM_OBJECT,
    GET_OBJECT_TYPE, GET_MATRIX, GET_BOUNDS, GET_FILL_COLOR,
    GET_STROKE_COLOR, GET_DASH_COUNT, GET_TEXT_MODE,
    GET_DRAW_MODE, COUNT_SEGMENTS, GET_SEGMENT, GET_POINT,
    GET_SEGMENT_TYPE, COUNT_MARKS, GET_MARK,
    GET_MARK_VALUE_TYPE, SET_IS_ACTIVE, GET_CLIP,
    COUNT_CLIP_PATHS, COUNT_CLIP_SEGMENTS, GET_CLIP_SEGMENT,
) = range(len(_FUNCTION_NAMES))  # fmt: skip

TEXT_OBJECT = raw.FPDF_PAGEOBJ_TEXT
PATH_OBJECT = raw.FPDF_PAGEOBJ_PATH
FORM_OBJECT = raw.FPDF_PAGEOBJ_FORM
MOVE_SEGMENT = raw.FPDF_SEGMENT_MOVETO
BEZIER_SEGMENT = raw.FPDF_SEGMENT_BEZIERTO
INVISIBLE_TEXT = raw.FPDF_TEXTRENDERMODE_INVISIBLE

# PDFium does not expose layer states, so the dictionary of each hidden layer is given this key.
HIDDEN_LAYER_KEY = "DocspotHidden"


def get_address(pointer: Any) -> int:
    """Return the address in a ctypes pointer or function, or 0 if it is null."""
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def get_display_transform(page: pdfium.PdfPage, size: tuple[float, float]) -> Transform:
    """Return the transform from user space to the cropped and rotated page, scaled to `size`."""
    x, y = ctypes.c_double(), ctypes.c_double()
    corners = []
    for device_x, device_y in ((0, 0), (1, 0), (0, 1)):
        raw.FPDF_DeviceToPage(page, 0, 0, 1, 1, 0, device_x, device_y, x, y)
        corners.append((x.value, y.value))
    top_left, *axis_ends = np.array(corners)
    x_axis, y_axis = np.linalg.inv(axis_ends - top_left) * size @ (1, 1j)
    return complex(x_axis), complex(y_axis), complex(-x_axis * top_left[0] - y_axis * top_left[1])


FUNCTION_ADDRESSES = np.array([get_address(getattr(raw, name)) for name in _FUNCTION_NAMES])
