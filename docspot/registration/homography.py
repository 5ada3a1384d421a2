"""Projective transforms. A `matrix` has shape (3, 3), and maps the column vector `x, y, 1`."""

import numpy as np

from docspot.utils.array_types import Box, FloatArray


def project_points(matrix: FloatArray, points: FloatArray) -> FloatArray:
    """Map `points`, shape (N, 2), through `matrix`. The result has the dtype of `points`."""
    matrix = matrix.astype(points.dtype)
    x, y = points.T
    u, v, w = (row[0] * x + row[1] * y + row[2] for row in matrix)
    return np.stack([u / w, v / w], axis=1)


def list_box_corners(box: Box) -> FloatArray:
    """Return the corners of `box`, shape (4, 2), clockwise from the top left."""
    x0, y0, x1, y1 = box
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)


def compute_enclosing_box(points: FloatArray) -> Box:
    """Return the box around `points`, shape (N, 2) with N of at least 1."""
    x0, y0, x1, y1 = np.append(points.min(axis=0), points.max(axis=0)).tolist()
    return x0, y0, x1, y1


def project_box(matrix: FloatArray, box: Box) -> Box:
    """Return the box around the image of `box` under `matrix`."""
    return compute_enclosing_box(project_points(matrix, list_box_corners(box)))


def make_scale_matrix(x_scale: float, y_scale: float) -> FloatArray:
    """Return the matrix that scales each axis about the origin."""
    return np.diag([x_scale, y_scale, 1.0])


def make_translation_matrix(dx: float, dy: float) -> FloatArray:
    """Return the matrix that adds `dx` and `dy`."""
    return np.array([[1, 0, dx], [0, 1, dy], [0, 0, 1]], float)


def convert_to_pixel_indices(matrix: FloatArray) -> FloatArray:
    """Convert `matrix` to the convention of OpenCV's warps, in which a pixel's center is an integer."""
    return make_translation_matrix(-0.5, -0.5) @ matrix @ make_translation_matrix(0.5, 0.5)


def compute_jacobians(matrix: FloatArray, points: FloatArray) -> FloatArray:
    """Return the local linear part of `matrix`, shape (N, 2, 2), at each of `points`, shape (N, 2)."""
    depths = points @ matrix[2, :2] + matrix[2, 2]
    projected = project_points(matrix, points)
    return np.asarray((matrix[:2, :2] - projected[:, :, None] * matrix[2, :2]) / depths[:, None, None])


def is_reflection(matrix: FloatArray) -> bool:
    """Return whether `matrix` mirrors, where its depth has the sign that it has at the origin."""
    return bool(np.linalg.det(matrix) * matrix[2, 2] < 0)


def compute_local_scale(matrix: FloatArray, point: FloatArray) -> float:
    """Return the factor by which `matrix` scales lengths around `point`, shape (2,)."""
    return float(np.sqrt(abs(np.linalg.det(compute_jacobians(matrix, point[None])[0]))))
