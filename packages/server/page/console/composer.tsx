import { type Signal, signal, useSignal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { IMAGE_TYPES } from "../../src/image-limits.ts";
import { act, problem } from "../store.ts";
import { type Image, readImage, whyRefused } from "./images.ts";

/** A message that is ready to go. */
export interface Draft {
  readonly text: string;
  readonly attachments: readonly Image[];
}

/** What has been written for one place. */
interface Writing {
  readonly text: Signal<string>;
  readonly images: Signal<Image[]>;
  /** The last try to send it. The same draft goes under the same key, so that it cannot run twice. */
  tried?: { draft: Draft; key: string };
}

/** They outlive a look at another session or view. */
const writings = new Map<string, Writing>();

interface Props {
  /** Whose draft it is. */
  readonly place: string;
  readonly takesImages?: boolean;
  readonly placeholder: string;
  readonly action: string;
  readonly onSend: (draft: Draft, key: string) => Promise<unknown>;
  /** More buttons. */
  readonly children?: ComponentChildren;
}

/** Writes a message, with pasted, dropped or chosen images. A message that fails to go is kept. */
export function Composer({
  place,
  takesImages = true,
  placeholder,
  action,
  onSend,
  children,
}: Props): VNode {
  const writing = writings.get(place) ?? { text: signal(""), images: signal<Image[]>([]) };
  writings.set(place, writing);
  const { text, images } = writing;
  const isSending = useSignal(false);
  const box = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const canSend = !isSending.value && (text.value.trim() !== "" || images.value.length > 0);

  useEffect(() => {
    if (document.activeElement === document.body) box.current?.focus({ preventScroll: true });
  }, []);

  async function send(event: Event): Promise<void> {
    event.preventDefault();
    if (!canSend) return;
    const draft = { text: text.value, attachments: images.value };
    isSending.value = true;
    const { tried } = writing;
    const isRepeat =
      tried?.draft.text === draft.text && tried.draft.attachments === draft.attachments;
    const key = isRepeat ? tried.key : crypto.getRandomValues(new Uint32Array(4)).join();
    writing.tried = { draft, key };
    if (await act(() => onSend(draft, key))) {
      writing.tried = undefined;
      text.value = "";
      images.value = [];
    }
    isSending.value = false;
  }

  async function attach(event: Event, list: FileList | null | undefined): Promise<void> {
    const files = takesImages ? [...(list ?? [])] : [];
    if (files.length > 0) event.preventDefault();
    if (chooser.current) chooser.current.value = "";
    for (const file of files) {
      const refusal = whyRefused(file, images.value.length);
      const image = refusal ? undefined : await readImage(file).catch(() => undefined);
      if (image) images.value = [...images.value, image];
      else problem.value = refusal ?? `${file.name} could not be read.`;
    }
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) void send(event);
  }

  return (
    <form
      class="composer"
      onSubmit={(event) => void send(event)}
      onDrop={(event) => void attach(event, event.dataTransfer?.files)}
    >
      <div class="thumbnails">
        {images.value.map((image) => (
          <button
            type="button"
            aria-label={`Remove ${image.name}`}
            onClick={() => (images.value = images.value.filter((other) => other !== image))}
          >
            <img src={image.dataUrl} alt="" />
          </button>
        ))}
      </div>
      <textarea
        ref={box}
        rows={2}
        aria-label="Message"
        placeholder={placeholder}
        readOnly={isSending.value}
        value={text.value}
        onInput={(event) => (text.value = event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onPaste={(event) => void attach(event, event.clipboardData?.files)}
      />
      <div class="actions">
        <input
          ref={chooser}
          type="file"
          hidden
          multiple
          accept={IMAGE_TYPES.join()}
          onChange={(event) => void attach(event, event.currentTarget.files)}
        />
        <button
          type="button"
          class="quiet"
          hidden={!takesImages}
          onClick={() => chooser.current?.click()}
        >
          Add image
        </button>
        {children}
        <button class="primary" aria-disabled={!canSend}>
          {action}
        </button>
      </div>
    </form>
  );
}
