import type { Config } from "@stitchwork/config";
import { type HttpDoorOptions, type HttpServer, openHttpDoor } from "@stitchwork/hub/http-door";
import { createTaskQueue } from "@stitchwork/tasks";

import { demoGateway } from "./demo-gateway.ts";
import { DemoProject } from "./demo-project.ts";

/** Serves stand-ins from this process, so that the demo leaves nothing in the workspace's journal. */
export async function openDemoLab(config: Config, options: HttpDoorOptions): Promise<HttpServer> {
  const project = new DemoProject();
  const gateway = await demoGateway(config, project);
  // The stand-ins run no command, so they need no sandbox.
  const settings = { folder: project.tasksFolder, permissions: "approve-all" } as const;
  const tasks = project.isRepository ? createTaskQueue(gateway, settings) : undefined;
  const clearUp = async (): Promise<void> => {
    await tasks?.close();
    await gateway.close();
    project.remove();
  };

  try {
    await gateway.start({ agent: "codex", prompt: "How does retry() wait?" });
    await tasks?.add({
      prompt: "Fix the retry delay, which has no ceiling",
      verify: project.check,
      bestOf: 2,
      exclude: ["gemini", "claude"],
    });
    const { url, close } = await openHttpDoor(gateway, options, { tasks, cwd: project.root });
    return { url, close: () => close().finally(clearUp) };
  } catch (error) {
    await clearUp();
    throw error;
  }
}
