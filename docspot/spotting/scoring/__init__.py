"""From a page's classified detections to calibrated scores and boxes.

- `features`, `shared_foreground`: the inputs of the score.
- `score_model`: the fitted logistic model.
- `hit_boxes`, `box_nms`: the box of each detection, and the suppression of overlapping boxes.
"""
