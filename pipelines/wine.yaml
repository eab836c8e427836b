# Wine quality: measurements in narrow ranges, so each gets tiles about as wide as its usual spread.
label: quality
features:
  - {kind: tiles, columns: [density], width: 0.002}
  - {kind: tiles, columns: [chlorides], width: 0.04}
  - {kind: tiles, columns: [volatile acidity, citric acid, pH, sulphates], width: 0.2}
  - {kind: tiles, columns: [fixed acidity, alcohol], width: 1.5}
  - kind: tiles
    columns: &skewed [residual sugar, free sulfur dioxide, total sulfur dioxide]
    transform: log
  - {kind: fourier, columns: *skewed, transform: log, exponents: [-1, 0, 1, 2]}
