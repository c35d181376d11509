"""ImageJ itself reads the ROIs that we write, and writes some for us to read."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.io.convert import convert
from picksort.io.picks import read_picks

JAR = Path("/usr/share/java/ij.jar")
PROGRAM = """
import ij.*; import ij.gui.*; import ij.io.*; import ij.process.*; import java.util.zip.*;
public class Check {
  public static void main(String[] none) throws Exception {
    ImagePlus image = IJ.openImage("a.tif");
    ZipFile set = new ZipFile("ours.zip");
    for (ZipEntry entry : java.util.Collections.list(set.entries())) {
      Roi roi = new RoiDecoder(set.getInputStream(entry).readAllBytes(), entry.getName()).getRoi();
      ImageProcessor plane = image.getStack().getProcessor(
          image.getStackIndex(1, roi.getZPosition(), roi.getTPosition()));
      for (java.awt.Point point : roi) System.out.println(roi.getName() + " " + plane.get(point.x, point.y));
    }
    Roi[] areas = {new Roi(3, 4, 6, 3), new OvalRoi(10, 2, 9, 12),
                   new PolygonRoi(new int[] {2, 22, 22, 12, 12, 2},
                                  new int[] {1, 1, 6, 6, 15, 15}, 6, Roi.POLYGON)};
    for (int n = 0; n < areas.length; n++) {
      areas[n].setPosition(1, 3, 2);
      RoiEncoder.save(areas[n], n + ".roi");
      image.setRoi(areas[n]);
      ImageStatistics found = image.getStatistics(ij.measure.Measurements.CENTROID);
      System.out.println(found.xCentroid + " " + found.yCentroid);
    }
  }
}
"""


@pytest.mark.skipif(
    not (JAR.exists() and shutil.which("javac")), reason="ImageJ (libij-java) is not installed"
)
def test_imagej_agrees_on_pixels_planes_and_centroids(tmp_path):
    pixels, image = np.arange(2 * 3 * 17 * 25, dtype="u2").reshape(2, 3, 17, 25), str(tmp_path / "a.tif")
    tifffile.imwrite(image, pixels, imagej=True, metadata={"axes": "TZYX"})
    picks = pd.DataFrame(
        {"image": image, "t": [0, 1], "z": [2, 1], "x": [20.0, 3.2], "y": [5.0, 11.0], "label": ["a", "b"]}
    )
    convert(picks, tmp_path / "ours.zip")
    (tmp_path / "Check.java").write_text(PROGRAM)
    command = ["java", "-XX:TieredStopAtLevel=1", "-Djava.awt.headless=true", "-cp", JAR, "Check.java"]
    lines = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert lines[:2] == [f"a {pixels[0, 2, 5, 20]}", f"b {pixels[1, 1, 11, 3]}"]
    for number, line in enumerate(lines[2:]):
        ours = read_picks(tmp_path / f"{number}.roi", [image]).iloc[0]
        np.testing.assert_allclose(
            [ours["x"] + 0.5, ours["y"] + 0.5], np.array(line.split(), float), atol=0.01
        )
        assert (ours["t"], ours["z"]) == (1, 2)
    assert len(lines) == 5
