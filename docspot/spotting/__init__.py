"""Symbol spotting after Luqman et al.: find the instances of a cropped symbol on indexed pages.

`detector` is the entry point, and `page_detector.detect_on_page` lists the stages of one page's search.

- `page_index`: the stored form of a page.
- `template`: from a crop to a template.
- `proposal`: candidate poses, by voting or by dense search.
- `vector_matching`: further poses and evidence, from the paths of a vector page.
- `verification`: alignment and comparison on the page's pixels.
- `classification`: the network that gives each detection a logit.
- `scoring`: calibrated scores and boxes.

`config` holds the page-level thresholds, and `detections` the records that pass between the stages.
"""
