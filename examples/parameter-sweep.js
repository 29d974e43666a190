// Finds the angle that throws a ball furthest through air, for several speeds. Each flight is a task. `furthest` is a
// task too: it is given the flights' futures, so it starts by itself when they have finished.
import { Client } from "batchpool";
import { startCluster } from "./cluster.js";

const physics = { gravity: 9.81, drag: 0.006, timeStep: 0.0005 };
const speeds = [5, 20, 40, 80];
const angles = Array.from({ length: 31 }, (_, index) => 25 + index);

function fly(speed, angle) {
  const { gravity, drag, timeStep } = physics;
  const radians = (angle * Math.PI) / 180;
  let x = 0;
  let y = 0;
  let vx = speed * Math.cos(radians);
  let vy = speed * Math.sin(radians);
  while (y >= 0) {
    const resistance = drag * Math.hypot(vx, vy);
    vx -= resistance * vx * timeStep;
    vy -= (resistance * vy + gravity) * timeStep;
    x += vx * timeStep;
    y += vy * timeStep;
  }
  // The last step ended below the ground, so go back along it to where the ball landed.
  return { speed, angle, distance: x - (y * vx) / vy };
}

const furthest = (flights) => flights.reduce((best, flight) => (flight.distance > best.distance ? flight : best));

const cluster = await startCluster();
try {
  const client = new Client(cluster);
  const winners = speeds.map((speed) => {
    const flights = angles.map((angle) => client.submit(fly, speed, angle));
    return client.submit(furthest, flights);
  });
  for (const { speed, angle, distance } of await Promise.all(winners)) {
    console.log(`${speed} m/s: ${angle}° reaches ${distance.toFixed(1)} m`);
  }
} finally {
  await cluster.close();
}
