import numpy as np

from docspot.spotting.proposal.pose_nms import suppress_poses
from tests.support.images import make_pose

NO_SYMMETRY = np.eye(2, dtype=np.float32)[None]
RECTANGLE_SYMMETRIES = np.array(
    [np.diag(signs) for signs in [(1, 1), (-1, -1), (-1, 1), (1, -1)]], np.float32
)


def run_suppression(*poses, symmetries=NO_SYMMETRY, max_per_location=4):
    """Suppress poses that are listed from worst to best."""
    costs = -np.arange(len(poses), dtype=np.float32)
    return suppress_poses(np.array(poses), costs, symmetries, 5.0, max_per_location)


def test_suppress_poses_keeps_the_best_duplicate_and_counts_its_support():
    clusters = run_suppression(
        make_pose(50, 90), make_pose(52, 49, 5), make_pose(48, 51, 0, 1.05), make_pose(50, 50)
    )
    assert clusters.indices.tolist() == [3, 0]
    assert clusters.support_counts.tolist() == [3, 1]
    assert clusters.location_ids[0] != clusters.location_ids[1]


def test_suppress_poses_limits_the_rotations_at_one_location():
    clusters = run_suppression(*(make_pose(50, 50, angle) for angle in (0, 90, 180, 270)), max_per_location=3)
    assert clusters.indices.tolist() == [3, 2, 1]
    assert len(set(clusters.location_ids)) == 1


def test_suppress_poses_merges_opposite_rotations_only_for_a_symmetric_symbol():
    poses = make_pose(50, 50), make_pose(50, 50, 180)
    assert run_suppression(*poses).indices.tolist() == [1, 0]
    assert run_suppression(*poses, symmetries=RECTANGLE_SYMMETRIES).indices.tolist() == [1]


def test_suppress_poses_gives_another_scale_its_own_location():
    clusters = run_suppression(make_pose(50, 50), make_pose(50, 50, 0, 2), max_per_location=1)
    assert clusters.indices.tolist() == [1, 0]
