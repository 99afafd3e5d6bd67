// Run by Node.js, for `deepnet report --output FILE.svg`: prints the figure that the data names.

function printFigure(data) {
  useMeasurements(data.measurements);
  const sections = sectionsOf(data);
  let figure;
  try {
    figure = figureCalled(sections, data.figure);
  } catch (error) {
    process.stderr.write(error.message);
    process.exitCode = 2;
    return;
  }
  process.stdout.write(`${toXml(figure.draw({ width: SAVED_WIDTH }).picture)}\n`);
}
