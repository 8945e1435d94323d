// The Spring AI counterpart of worker.py, with the tools of shop.py.
package shop;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.micrometer.common.KeyValue;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationFilter;
import io.micrometer.observation.ObservationRegistry;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.client.advisor.MessageChatMemoryAdvisor;
import org.springframework.ai.chat.memory.ChatMemory;
import org.springframework.ai.chat.observation.ChatModelObservationContext;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

@SpringBootApplication
public class Worker {
  static final ObjectMapper JSON = new ObjectMapper();

  public static class Tools {
    /** A null result stands for a tool that throws. */
    static <T> T logged(String name, Map<String, ?> arguments, T result) throws IOException {
      var entry = new HashMap<String, Object>(Map.of("name", name, "arguments", arguments, "failed", result == null));
      entry.put("result", result);
      var log = Path.of(System.getenv("RECORD_TOOL_LOG"));
      Files.writeString(log, JSON.writeValueAsString(entry) + "\n", StandardOpenOption.APPEND);
      if (result == null) throw new IllegalStateException("ledger service unreachable");
      return result;
    }

    @Tool
    public Map<String, String> find_order(String reference) throws IOException {
      var sent = Map.of("state", "dispatched", "parcel", "PX-30417");
      return logged("find_order", Map.of("reference", reference), reference.equals("G-5521") ? sent : Map.of("state", "picking"));
    }

    @Tool
    public String locate_parcel(String parcel) throws IOException {
      return logged("locate_parcel", Map.of("parcel", parcel), "Scanned at hub Utrecht-Noord");
    }

    @Tool
    public Map<String, ?> count_stock(String article, int wanted) throws IOException {
      return logged("count_stock", Map.of("article", article, "wanted", wanted), Map.of("enough", true, "shelf", "aisle-nine"));
    }

    @Tool
    public String current_offer() throws IOException {
      return logged("current_offer", Map.of(), "Peat-free mix at half price");
    }

    @Tool
    public String cancel_order(String reference) throws IOException {
      return logged("cancel_order", Map.of("reference", reference), null);
    }
  }

  /** Spring AI puts no messages on spans, so applications that want them add a filter. */
  @Bean
  @ConditionalOnProperty("record.messages")
  ObservationFilter messages() {
    return context -> {
      if (context instanceof ChatModelObservationContext chat) {
        chat.addHighCardinalityKeyValue(KeyValue.of("gen_ai.prompt", chat.getRequest().getUserMessage().getText()));
        var reply = chat.getResponse() == null ? null : chat.getResponse().getResult();
        if (reply != null && reply.getOutput().getText() != null) {
          chat.addHighCardinalityKeyValue(KeyValue.of("gen_ai.completion", reply.getOutput().getText()));
        }
      }
      return context;
    };
  }

  static String ask(ChatClient client, Map<?, ?> turn) {
    var request = client.prompt((String) turn.get("question")).advisors(a -> a.param(ChatMemory.CONVERSATION_ID, turn.get("session")));
    try {
      return (boolean) turn.get("streamed") ? request.stream().content().collect(Collectors.joining()).block() : request.call().content();
    } catch (RuntimeException error) {
      error.printStackTrace();
      return null;
    }
  }

  public static void main(String[] arguments) throws Exception {
    var spring = SpringApplication.run(Worker.class, arguments);
    var client = spring.getBean(ChatClient.Builder.class)
        .defaultSystem("You are the support assistant of a garden shop.")
        .defaultAdvisors(MessageChatMemoryAdvisor.builder(spring.getBean(ChatMemory.class)).build())
        .defaultTools(new Tools())
        .build();
    var packages = Map.of("spring-ai", ChatClient.class.getPackage().getImplementationVersion());
    var lines = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("\nRESULT {}");
    Observation.Scope group = null;
    for (String line; (line = lines.readLine()) != null; ) {
      var turn = JSON.readValue(line, Map.class);
      if (turn.get("parent") instanceof String parent && (boolean) turn.get("first")) {
        group = Observation.start(parent, spring.getBean(ObservationRegistry.class)).openScope();
      }
      var result = new HashMap<String, Object>(Map.of("packages", packages));
      result.put("answer", ask(client, turn));
      if (turn.get("parent") != null && (boolean) turn.get("last")) {
        group.close();
        group.getCurrentObservation().stop();
      }
      Thread.sleep(500); // a stream's spans end on other threads
      spring.getBean(SdkTracerProvider.class).forceFlush().join(30, TimeUnit.SECONDS);
      System.out.println("\nRESULT " + JSON.writeValueAsString(result));
    }
    System.exit(0);
  }
}
