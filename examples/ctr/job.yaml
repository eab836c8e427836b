# tilewave run examples/ctr/job.yaml --input criteo.tsv --output out/ctr
# The features of pipelines/criteo.yaml, with hash tables sized for a sample instead of a day of logs.
pipeline:
  label: label
  features:
    - kind: fourier
      columns: &counts [I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13]
      transform: log
    - {kind: tiles, columns: *counts, transform: log, width: 2, tilings: 8, size: 4096}
    - kind: hash
      columns: [C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13,
                C14, C15, C16, C17, C18, C19, C20, C21, C22, C23, C24, C25, C26]
      size: 16384
input:
  format: csv
  separator: "\t"
  names: [label, I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13,
          C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13,
          C14, C15, C16, C17, C18, C19, C20, C21, C22, C23, C24, C25, C26]
output:
  mode: overwrite
sample:
  # The log has no id. A hash of all its columns splits it at random, and keeps equal rows together.
  key: [I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13,
        C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13,
        C14, C15, C16, C17, C18, C19, C20, C21, C22, C23, C24, C25, C26]
  splits: {train: 0.7, validation: 0.1, test: 0.2}
