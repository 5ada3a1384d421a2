"""Registration: the transform between two images of one drawing.

1. `stroke_image` reduces a page to its strokes, whatever its polarity, lighting and fills.
2. `features` describes the stroke image by compact local features, which can be stored.
3. `visual_words` hashes features to words, which shortlist pages from an inverted index.
   `pose_voting` ranks the pages by the words that agree on one pose.
4. `estimation` matches the features of two pages, and fits a transform to the matches.
5. `refinement` improves that transform to a fraction of a pixel, on the images.
6. `correlation` measures how well the images then agree.

`homography` holds the geometry that they share. No module here loads numba.
"""
