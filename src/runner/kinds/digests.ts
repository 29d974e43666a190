// The tasks that read a large file for the driver: each item is a path, and what the driver knows of its contents.
import { contentsOf, type FileContents } from "../../host/file-contents.js";
import type { Sighting } from "../../host/file-viewer.js";
import { whenCaughtUp } from "../../host/visibility.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";

type DigestItem = [path: string, seen: Sighting, seenOn: string, known: FileContents | undefined];

export function loadDigests(decoder: ArgumentDecoder): TaskCall {
  return async (item) => {
    const [path, seen, seenOn, known] = decoder.decode(item) as DigestItem;
    return contentsOf(await whenCaughtUp(path, seen, seenOn), known);
  };
}
