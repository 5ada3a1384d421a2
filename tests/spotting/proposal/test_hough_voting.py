import numpy as np
import pytest

from docspot.spotting.proposal.hough_voting import propose_poses
from docspot.utils.affine import compute_canonical_angles, compute_scales


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (53, 1), (200, 1.7)])
def test_propose_poses_gives_the_true_pose_the_best_support(flag_template, build_flag_page, degrees, scale):
    candidates = propose_poses(flag_template, build_flag_page(degrees, scale), (50, 100), (20, 300))
    best_poses = candidates.poses[[np.argmax(candidates.vote_counts * candidates.scores**8)]]
    assert best_poses[0, 2::3] == pytest.approx([200, 150], abs=5)
    assert compute_scales(best_poses) * flag_template.scale == pytest.approx(scale, rel=0.1)
    (angle,), _ = compute_canonical_angles(best_poses, flag_template.symmetries)
    assert abs((angle - degrees + 180) % 360 - 180) < 6


@pytest.mark.parametrize(
    ("scale", "included_sizes", "excluded_sizes"), [(1, (50, 100), (100, 200)), (2, (100, 200), (50, 100))]
)
def test_propose_poses_finds_an_instance_only_within_the_size_range(
    flag_template, build_flag_page, scale, included_sizes, excluded_sizes
):
    page = build_flag_page(0, scale)

    def propose_sizes(size_range):
        poses = propose_poses(flag_template, page, size_range, size_range).poses
        return compute_scales(poses) * flag_template.size

    sizes = propose_sizes(included_sizes)
    assert len(sizes) > 0
    assert included_sizes[0] < sizes.min() <= sizes.max() < included_sizes[1]
    assert propose_sizes(excluded_sizes).tolist() == []
